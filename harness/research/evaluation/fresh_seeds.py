"""The fresh seeds that a candidate must pass, and which of its failures count against it."""

from collections.abc import Sequence

from harness.ledger.candidates import CandidateStatus
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.failures import is_bad_seed, is_real_failure
from harness.research.evaluation.measurement import Measurement, total_seconds
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.evaluation.significance import EXTRA_SEEDS_AFTER_CRASH, FRESH_SEEDS
from harness.research.evaluation.void_seeds import VoidSeedLimit

_MIN_SEEDS = 2
_SPARE_SEEDS = 6


class FreshSeeds:
    """The seeds that one candidate has passed during one confirmation."""

    def __init__(
        self, evaluator: Evaluator, candidate: ScoredCandidate, *, cases: Sequence[str], step: str
    ) -> None:
        self.passed: list[Measurement] = []
        self._evaluator = evaluator
        self._program = candidate.program
        self._cases = cases
        self._step = step
        self._void_seeds = VoidSeedLimit(evaluator, step, spare=_SPARE_SEEDS)
        # `seeds` also counts the one on which the gain was found.
        self._required = FRESH_SEEDS + 1 - candidate.measurement.seeds
        self._drawn = 0
        self._has_crashed = False

    @property
    def are_enough(self) -> bool:
        """Whether the candidate has passed them all, or as many as the task's time allows."""
        if len(self.passed) >= self._required:
            return True
        is_out_of_time = total_seconds(self.passed) >= self._evaluator.task.settings.confirm_seconds
        return is_out_of_time and len(self.passed) >= _MIN_SEEDS

    async def measure_next(self) -> None:
        """Measure the candidate on one more seed."""
        self._evaluator.check_not_interrupted()
        step = f"{self._step}/{self._drawn}"
        self._drawn += 1
        [measurement] = await self._evaluator.measure_in_turn(
            {step: self._program}, self._cases, keeps_logs=False
        )
        if measurement.outcome == "valid":
            self.passed.append(measurement)
        else:
            await self.handle_failure(measurement, step)

    async def handle_failure(self, failure: Measurement, step: str) -> None:
        """Eliminate the candidate, unless the seed is bad, or this is one crash that does not repeat."""
        if await is_bad_seed(self._evaluator, step, failure):
            await self._void_seeds.count(failure, usable_seeds=len(self.passed))
            return
        if failure.outcome == "error":
            raise EliminatedError(CandidateStatus.SCORER_ERROR, failure.feedback)
        if self._has_crashed or await is_real_failure(
            self._evaluator, step, self._program, self._cases, failure
        ):
            detail = f"it failed a fresh seed: {failure.why_not_valid}"
            raise EliminatedError(CandidateStatus.UNCONFIRMED, detail)
        self._has_crashed = True
        self._required += EXTRA_SEEDS_AFTER_CRASH
