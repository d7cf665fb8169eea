"""The fresh seeds that one candidate must pass, and which of its failures count against it."""

from collections.abc import Sequence

from harness.ledger.candidates import CandidateStatus
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.scored_candidate import EliminatedError, ScoredCandidate
from harness.research.evaluation.significance import FRESH_SEEDS, SEEDS_AFTER_A_CRASH
from harness.research.task.model import Task

_FEWEST_SEEDS = 2
_SPARE_SEEDS = 6


class FreshSeeds:
    """What a candidate has passed during one confirmation."""

    def __init__(
        self, task: Task, evaluator: Evaluator, entry: ScoredCandidate, cases: Sequence[str], step: str
    ) -> None:
        self.passed: list[Measurement] = []
        self._task = task
        self._evaluator = evaluator
        self._entry = entry
        self._cases = cases
        self._step = step
        self._wanted = FRESH_SEEDS + 1 - entry.measurement.seeds  # the seed that found it is counted there
        self._taken = self._bad_seeds = 0
        self._has_crashed = False

    @property
    def are_enough(self) -> bool:
        """Whether it has had them all, or as many as the task's time allows."""
        is_late = sum(found.seconds for found in self.passed) >= self._task.settings.confirm_seconds
        return len(self.passed) >= self._wanted or (is_late and len(self.passed) >= _FEWEST_SEEDS)

    async def add(self) -> None:
        """Measure it on one more."""
        self._evaluator.check_not_interrupted()
        step = f"{self._step}/{self._taken}"
        self._taken += 1
        found = await self._evaluator.measure(step, self._entry.program, self._cases)
        if found.outcome == "valid":
            self.passed.append(found)
        else:
            await self.excuse(found, step)

    async def excuse(self, found: Measurement, step: str) -> None:
        """Return if this failure is no verdict on the candidate, and eliminate it otherwise."""
        evaluator = self._evaluator
        if await evaluator.is_bad_seed(step, found):
            self._bad_seeds += 1
            if self._bad_seeds > _SPARE_SEEDS + len(self.passed):
                await evaluator.give_up(self._step, found)
            return
        if found.outcome == "error":
            raise EliminatedError(CandidateStatus.SCORER_ERROR, found.feedback)
        if self._has_crashed or await evaluator.really_fails(step, self._entry.program, self._cases, found):
            raise EliminatedError(
                CandidateStatus.UNCONFIRMED, f"it failed a fresh seed: {found.why_not_valid}"
            )
        self._has_crashed = True
        self._wanted += SEEDS_AFTER_A_CRASH
