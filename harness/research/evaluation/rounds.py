"""Measuring programs in turn on the same seeds, so that a change in the machine falls on them all alike."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Comparison, Measurement, average, scores_of, total_seconds
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.evaluation.significance import FRESH_SEEDS, MIN_PAIRS, change_interval
from harness.research.evaluation.void_seeds import VoidSeedLimit

_SPARE_ROUNDS = 7

FailureHandler = Callable[[Measurement, str], Awaitable[None]]
"""Deals with one program's failure, given the measurement and its step. It may raise to end the rounds."""


@dataclass(frozen=True, kw_only=True)
class Participant:
    """One of the programs that `Rounds` measures."""

    candidate: ScoredCandidate
    step_suffix: str = ""
    """The end of the names of its journal steps."""
    on_failure: FailureHandler | None = None


class Rounds:
    """The measurements of a few programs. In each round, they all get the same fresh seed.

    If a program fails, its `on_failure` is called, and the round is void.
    """

    def __init__(
        self, evaluator: Evaluator, participants: Sequence[Participant], *, cases: Sequence[str], step: str
    ) -> None:
        """Set up the rounds, with none measured yet.

        A candidate that is listed twice is measured once: in its first place, with its last settings.
        """
        self._participants = {participant.candidate: participant for participant in participants}
        self.measurements: dict[ScoredCandidate, list[Measurement]] = {
            candidate: [] for candidate in self._participants
        }
        self._evaluator = evaluator
        self._task = evaluator.task
        self._cases = list(cases)
        self._step = step
        self._void_seeds = VoidSeedLimit(evaluator, step, spare=_SPARE_ROUNDS)
        self._started = 0
        self._completed = 0

    @property
    def are_enough(self) -> bool:
        """Whether there has been a round for each fresh seed, or as many as the task's time allows."""
        if self._completed >= FRESH_SEEDS:
            return True
        slowest_seconds = max(map(total_seconds, self.measurements.values()))
        return self._completed >= MIN_PAIRS and slowest_seconds >= self._task.settings.confirm_seconds

    async def measure_next(self) -> None:
        """Measure one more round."""
        self._evaluator.check_not_interrupted()
        number = self._started
        self._started += 1
        order = list(self._participants.values())
        if number % 2:
            order.reverse()  # going first may matter

        seed = None
        results: dict[ScoredCandidate, Measurement] = {}
        for participant in order:
            candidate = participant.candidate
            step = f"{self._step}/{number}{participant.step_suffix}"
            measurement = await self._evaluator.measure(step, candidate.program, self._cases, seed)
            if measurement.outcome != "valid":
                if participant.on_failure:
                    await participant.on_failure(measurement, step)
                await self._void_seeds.count(measurement, usable_seeds=self._completed)
                return
            results[candidate] = measurement
            seed = measurement.seed

        for candidate, measurement in results.items():
            self.measurements[candidate].append(measurement)
        self._completed += 1

    def scores(self, candidate: ScoredCandidate) -> list[float]:
        return scores_of(self.measurements[candidate])

    def gains(self, candidate: ScoredCandidate, other: ScoredCandidate) -> list[float]:
        """Return how much better `candidate` did than `other`, round by round."""
        return list(map(self._task.gain, self.scores(candidate), self.scores(other)))

    def mean(self, candidate: ScoredCandidate, *, beside: Sequence[ScoredCandidate]) -> Measurement:
        """Return a candidate's mean over these rounds, compared with each of the candidates `beside` it."""
        mean = average(self.measurements[candidate])
        comparisons = {
            other.id: self._compare(candidate, other) for other in beside if other is not candidate
        }
        seeds = candidate.measurement.seeds + mean.seeds
        return mean.model_copy(update={"beside": comparisons, "seeds": seeds})

    def _compare(self, candidate: ScoredCandidate, other: ScoredCandidate) -> Comparison:
        other_mean = average(self.measurements[other])
        interval = change_interval(self.scores(candidate), self.scores(other))
        if interval and self._task.settings.direction == "minimize":  # a fall is then a gain
            low, high = interval
            interval = (-high, -low)
        return Comparison(
            score=other_mean.score or 0, error=other_mean.error, pairs=other_mean.repeats, interval=interval
        )
