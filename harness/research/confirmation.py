"""Measuring a gain again, on seeds that had no part in finding it."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import FailClosedError
from harness.ledger.candidates import Fate
from harness.research.entry import EliminatedError, Entry
from harness.research.evaluation import Evaluator
from harness.research.measurement import Measurement, mean_of
from harness.research.significance import standard_error, verdict
from harness.research.task import Task
from harness.spend.gate import Gate
from harness.text import format_score

_REPEATS = 2


@dataclass(frozen=True)
class Confirmation:
    task: Task
    evaluator: Evaluator
    gate: Gate

    async def is_promising(self, entry: Entry, leader: Entry, cases: Sequence[str], step: str) -> bool:
        """By its first measurement. If that loses, the leader is tried on its seed, which may be hard."""
        ours, theirs = (each.measurement.metrics.get("stages_run", "") for each in (entry, leader))
        if self.task.origin and ours < theirs:  # an early stage's score is on another scale
            return False
        if (ahead := self.task.beats(entry.score, leader.score)) or not leader.measurement.error:
            return ahead
        paired = await self._measure(leader, leader, cases, f"{step}/screen/leader", entry.measurement.seed)
        return self.task.beats(entry.score, paired.score or 0)

    async def confirm(
        self, entry: Entry, leader: Entry, cases: Sequence[str], tried: int, step: str
    ) -> Entry:
        """Gives it with the score that it has from now on."""
        step = f"{step}/confirm/{leader.record.id}"
        if not (entry.measurement.error or leader.measurement.error):
            again = [await self._measure(entry, leader, cases, f"{step}/{n}") for n in range(_REPEATS)]
            if all(repeat.score == entry.score for repeat in again) and await self._steady(leader, cases):
                return entry
        return await self._in_pairs(entry, leader, cases, tried, step)

    async def require_valid(
        self, found: Measurement, leader: Entry, cases: Sequence[str], step: str, fate: Fate
    ) -> None:
        if found.outcome == "invalid":
            raise EliminatedError(fate, found.feedback)
        if found.outcome == "error":
            # Odd output can trip a scorer. One that fails on the leader too is broken.
            control = await self.evaluator.measure(f"{step}/control", leader.program, cases)
            if control.outcome == "error":
                raise FailClosedError(f"the scorer no longer works: {control.feedback}")
            raise EliminatedError(Fate.SCORER_ERROR, found.feedback)

    async def _steady(self, leader: Entry, cases: Sequence[str]) -> bool:
        """A score with few values can repeat by chance, so the baseline is tried again before it falls."""
        for number in range(_REPEATS if leader.record.status == Fate.BASELINE else 0):
            if (
                await self.evaluator.measure(f"steady/{number}", leader.program, cases)
            ).score != leader.score:
                return False
        return True

    async def _in_pairs(
        self, entry: Entry, leader: Entry, cases: Sequence[str], tried: int, step: str
    ) -> Entry:
        own: list[Measurement] = []
        gains: list[float] = []
        while (holds := verdict(gains, tried)) is None:
            self.gate.check_not_interrupted()
            name, seed, pair = f"{step}/pair/{len(gains)}", None, {}
            for who in (leader, entry) if len(gains) % 2 else (entry, leader):  # going first may matter
                pair[who] = await self._measure(who, leader, cases, name + "/leader" * (who is leader), seed)
                seed = pair[who].seed
            own.append(pair[entry])
            gains.append(self.task.gain(pair[entry].score or 0, pair[leader].score or 0))
        confirmed = Entry(entry.record, entry.program, self._estimate(own, gains, leader)).noted(self.task)
        if not holds:
            mean = f"on {len(own)} fresh seeds it scores about {format_score(confirmed.score)}"
            raise EliminatedError(Fate.UNCONFIRMED, f"{mean}, and noise could explain any gain")
        return confirmed

    def _estimate(self, own: Sequence[Measurement], gains: Sequence[float], leader: Entry) -> Measurement:
        """Its own mean, unless the seeds' luck is shared: then the leader's score and the paired gain."""
        mean, gain = mean_of(own), statistics.mean(gains)
        error = standard_error(gains)
        if error >= mean.error and self.task.beats(mean.score or 0, leader.score) == (gain > 0):
            return mean
        score = leader.score + (gain if self.task.beats(1, 0) else -gain)
        return mean.model_copy(update={"score": score, "error": math.hypot(error, leader.measurement.error)})

    async def _measure(
        self, who: Entry, leader: Entry, cases: Sequence[str], step: str, seed: int | None = None
    ) -> Measurement:
        found = await self.evaluator.measure(step, who.program, cases, seed)
        if who is leader and found.outcome == "invalid":
            raise EliminatedError(Fate.UNCONFIRMED, f"the leader failed a fresh seed: {found.feedback}")
        await self.require_valid(found, leader, cases, step, Fate.UNCONFIRMED)
        return found
