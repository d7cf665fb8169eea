"""Measuring programs in turn on the same seeds, so that a change in the machine falls on them all alike."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import count

from harness.errors import FailClosedError
from harness.research.entry import Entry
from harness.research.evaluation import Evaluator
from harness.research.measurement import Comparison, Measurement, mean_of
from harness.research.significance import FEWEST_PAIRS, FRESH_SEEDS, change_interval, collapses
from harness.research.task import Task

_SPARE_ROUNDS = 6

OnFailure = Callable[[Entry, Measurement, str], Awaitable[None]]
"""Is given the program that failed, its measurement and the step's name. If it returns, the round is void."""


def has_enough_seeds(task: Task, measured: Sequence[Measurement], fewest: int) -> bool:
    """Whether a program has had all its fresh seeds, or as many as the task's time allows."""
    seconds = sum(found.seconds for found in measured)
    return len(measured) >= FRESH_SEEDS or (
        len(measured) >= fewest and seconds >= task.settings.confirm_seconds
    )


class Rounds:
    """The measurements of a few programs. In each round, they all get one fresh seed."""

    def __init__(
        self,
        task: Task,
        evaluator: Evaluator,
        entries: Mapping[Entry, str],
        cases: Sequence[str],
        step: str,
        on_failure: OnFailure,
    ) -> None:
        """`entries` gives the end of each program's step names."""
        self.measured: dict[Entry, list[Measurement]] = {entry: [] for entry in entries}
        self._task, self._evaluator, self._suffixes = task, evaluator, entries
        self._cases, self._step, self._on_failure = list(cases), step, on_failure
        self._numbers = count()

    @property
    def are_enough(self) -> bool:
        return any(has_enough_seeds(self._task, found, FEWEST_PAIRS) for found in self.measured.values())

    async def add(self) -> None:
        """Measure one more round."""
        number, seed, found = next(self._numbers), None, {}
        entries = list(self.measured)
        for entry in reversed(entries) if number % 2 else entries:  # going first may matter
            step = f"{self._step}/{number}{self._suffixes[entry]}"
            found[entry] = await self._evaluator.measure(step, entry.program, self._cases, seed)
            if found[entry].outcome != "valid":
                await self._on_failure(entry, found[entry], step)
                if number > _SPARE_ROUNDS + 2 * len(self.measured[entry]):
                    raise FailClosedError(f"{entry.record.id} fails most seeds now: {found[entry].feedback}")
                return
            seed = found[entry].seed
        for entry, measurement in found.items():
            self.measured[entry].append(measurement)

    async def fill(self) -> None:
        while not self.are_enough:
            await self.add()

    def scores(self, entry: Entry) -> list[float]:
        return [found.score or 0 for found in self.measured[entry]]

    def gains(self, entry: Entry, other: Entry) -> list[float]:
        return list(map(self._task.gain, self.scores(entry), self.scores(other)))

    def collapses(self, entry: Entry, other: Entry, earlier: Sequence[Measurement] = ()) -> list[float]:
        """The scores of `entry`, in these rounds or `earlier`, that are far below any of `other`'s."""
        scores = [*(found.score or 0 for found in earlier), *self.scores(entry)]
        return collapses(scores, self.scores(other), self._task.beats(1, 0))

    def mean(self, entry: Entry, beside: Sequence[Entry] = ()) -> Measurement:
        """Its mean over these rounds, compared with each of the programs `beside` it."""
        mean = mean_of(self.measured[entry])
        comparisons = {other.record.id: self._compare(entry, other) for other in beside if other is not entry}
        return mean.model_copy(update={"beside": comparisons, "seeds": entry.measurement.seeds + mean.seeds})

    def _compare(self, entry: Entry, other: Entry) -> Comparison:
        theirs = mean_of(self.measured[other])
        interval = change_interval(self.scores(entry), self.scores(other))
        if interval and not self._task.beats(1, 0):
            interval = (-interval[1], -interval[0])
        return Comparison(
            score=theirs.score or 0, error=theirs.error, pairs=theirs.repeats, interval=interval
        )
