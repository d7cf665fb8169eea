"""Measuring programs in turn on the same seeds, so that a change in the machine falls on them all alike."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import count

from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Comparison, Measurement, mean_of
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.evaluation.significance import FEWEST_PAIRS, FRESH_SEEDS, change_interval
from harness.research.task.model import Task

_SPARE_ROUNDS = 6

OnFailure = Callable[[ScoredCandidate, Measurement, str], Awaitable[None]]
"""Is given the program that failed, its measurement and the step's name. If it returns, the round is void."""


class Rounds:
    """The measurements of a few programs. In each round, they all get one fresh seed."""

    def __init__(
        self,
        task: Task,
        evaluator: Evaluator,
        entries: Mapping[ScoredCandidate, str],
        cases: Sequence[str],
        step: str,
        on_failure: OnFailure,
    ) -> None:
        """`entries` gives the end of each program's step names."""
        self.measured: dict[ScoredCandidate, list[Measurement]] = {entry: [] for entry in entries}
        self._task = task
        self._evaluator = evaluator
        self._suffixes = entries
        self._cases = list(cases)
        self._step = step
        self._on_failure = on_failure
        self._numbers = count()

    @property
    def are_enough(self) -> bool:
        """Whether there have been as many as fresh seeds, or as the task's time allows."""
        rounds = len(next(iter(self.measured.values())))
        seconds = max(sum(found.seconds for found in each) for each in self.measured.values())
        return rounds >= FRESH_SEEDS or (
            rounds >= FEWEST_PAIRS and seconds >= self._task.settings.confirm_seconds
        )

    async def add(self) -> None:
        """Measure one more round."""
        self._evaluator.check_not_interrupted()
        number = next(self._numbers)
        seed = None
        found = {}
        entries = list(self.measured)
        for entry in reversed(entries) if number % 2 else entries:  # going first may matter
            step = f"{self._step}/{number}{self._suffixes[entry]}"
            found[entry] = await self._evaluator.measure(step, entry.program, self._cases, seed)
            if found[entry].outcome != "valid":
                await self._on_failure(entry, found[entry], step)
                if number > _SPARE_ROUNDS + 2 * len(self.measured[entry]):
                    await self._evaluator.give_up(self._step, found[entry])
                return
            seed = found[entry].seed
        for entry, measurement in found.items():
            self.measured[entry].append(measurement)

    async def fill(self) -> None:
        while not self.are_enough:
            await self.add()

    def scores(self, entry: ScoredCandidate) -> list[float]:
        return [found.score or 0 for found in self.measured[entry]]

    def gains(self, entry: ScoredCandidate, other: ScoredCandidate) -> list[float]:
        return list(map(self._task.gain, self.scores(entry), self.scores(other)))

    def mean(self, entry: ScoredCandidate, beside: Sequence[ScoredCandidate] = ()) -> Measurement:
        """Its mean over these rounds, compared with each of the programs `beside` it."""
        mean = mean_of(self.measured[entry])
        comparisons = {other.record.id: self._compare(entry, other) for other in beside if other is not entry}
        return mean.model_copy(update={"beside": comparisons, "seeds": entry.measurement.seeds + mean.seeds})

    def _compare(self, entry: ScoredCandidate, other: ScoredCandidate) -> Comparison:
        theirs = mean_of(self.measured[other])
        interval = change_interval(self.scores(entry), self.scores(other))
        if interval and not self._task.beats(1, 0):
            interval = (-interval[1], -interval[0])
        return Comparison(
            score=theirs.score or 0, error=theirs.error, pairs=theirs.repeats, interval=interval
        )
