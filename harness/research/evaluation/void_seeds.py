"""The limit on void seeds, which keeps a series of measurements from going on for ever.

A seed is void when a measurement on it fails and no candidate is eliminated for that. Another seed is
drawn in its place.
"""

from harness.errors import FailClosedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement


class VoidSeedLimit:
    """Stops the run when a series has had more void seeds than usable ones, plus a few `spare`."""

    def __init__(self, evaluator: Evaluator, step: str, *, spare: int) -> None:
        """Start the count for one series: the measurements below `step`."""
        self._evaluator = evaluator
        self._step = step
        self._spare = spare
        self._void_seeds = 0

    async def count(self, failure: Measurement, *, usable_seeds: int) -> None:
        """Count the seed of `failure` as void. Past the limit, raise, and let a resume measure afresh."""
        self._void_seeds += 1
        if self._void_seeds > self._spare + usable_seeds:
            await self._evaluator.forget_measurements(self._step)
            raise FailClosedError(f"the task no longer gives a score on most seeds: {failure.why_not_valid}")
