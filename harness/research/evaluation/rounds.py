"""Measuring programs in turn on the same seeds, so that a change in the machine falls on them all alike."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Comparison, Measurement, average, scores_of, total_seconds
from harness.research.evaluation.noise import Noise
from harness.research.evaluation.outliers import outliers
from harness.research.evaluation.paired_test import Pairs
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.evaluation.significance import FRESH_SEEDS
from harness.research.evaluation.void_seeds import VoidSeedLimit

_MIN_ROUNDS = 3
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
    """The measurements of a few programs. In each round, they run back to back on one fresh seed.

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
        return self._completed >= _MIN_ROUNDS and slowest_seconds >= self._task.settings.confirm_seconds

    async def measure_next(self) -> None:
        """Measure one more round."""
        self._evaluator.check_not_interrupted()
        number = self._started
        self._started += 1
        order = list(self._participants.values())
        if number % 2:
            order.reverse()  # going first may matter

        programs = {f"{self._step}/{number}{each.step_suffix}": each.candidate.program for each in order}
        results = await self._evaluator.measure_in_turn(programs, self._cases, keeps_logs=False)
        last = len(results) - 1
        if results[last].outcome != "valid":
            if on_failure := order[last].on_failure:
                await on_failure(results[last], list(programs)[last])
            await self._void_seeds.count(results[last], usable_seeds=self._completed)
            return

        for participant, measurement in zip(order, results, strict=True):
            self.measurements[participant.candidate].append(measurement)
        self._completed += 1

    def scores(self, candidate: ScoredCandidate) -> list[float]:
        return scores_of(self.measurements[candidate])

    def gains(self, candidate: ScoredCandidate, other: ScoredCandidate) -> list[float]:
        """Return how much better `candidate` did than `other`, round by round."""
        return list(map(self._task.gain, self.scores(candidate), self.scores(other)))

    def pairs(self, candidate: ScoredCandidate, other: ScoredCandidate, noise: Noise | None = None) -> Pairs:
        """Return the scores of two programs from every round, with what is known of the `noise`."""
        return self._pairs_of(self.measurements[candidate], self.measurements[other], noise)

    def mean(
        self, candidate: ScoredCandidate, *, beside: Sequence[ScoredCandidate], noise: Noise | None = None
    ) -> Measurement:
        """Return a candidate's mean over these rounds, compared with each of the candidates `beside` it."""
        measurements = self._undisturbed()
        comparisons = {}
        for other in beside:
            if other is not candidate:
                other_mean = average(measurements[other])
                comparisons[other.id] = Comparison(
                    score=other_mean.score or 0,
                    error=other_mean.error,
                    pairs=other_mean.repeats,
                    interval=self._pairs_of(measurements[candidate], measurements[other], noise).interval(),
                )
        seeds = candidate.measurement.seeds + self._completed
        return average(measurements[candidate]).model_copy(update={"beside": comparisons, "seeds": seeds})

    def _pairs_of(
        self, measurements: Sequence[Measurement], others: Sequence[Measurement], noise: Noise | None
    ) -> Pairs:
        return Pairs(
            scores=scores_of(measurements),
            others=scores_of(others),
            maximize=self._task.settings.direction == "maximize",
            noise=noise or Noise(),
        )

    def _undisturbed(self) -> dict[ScoredCandidate, list[Measurement]]:
        """Return the measurements, less any rounds of timings in which the machine held up one program.

        In any other score, an outlier may be the program's own doing, so it counts.
        """
        if not self._task.is_scored_by_time:
            return self.measurements
        first, *others = self.measurements
        disturbed = set().union(*(outliers(self.pairs(other, first).gains) for other in others))
        return {
            candidate: [each for number, each in enumerate(measurements) if number not in disturbed]
            for candidate, measurements in self.measurements.items()
        }
