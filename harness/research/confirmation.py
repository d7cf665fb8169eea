"""Measuring a gain again, on seeds that had no part in finding it."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from harness.ledger.candidates import Fate
from harness.research.entry import EliminatedError, Entry
from harness.research.evaluation import Evaluator
from harness.research.measurement import Measurement
from harness.research.rounds import Rounds, has_enough_seeds
from harness.research.significance import FRESH_SEEDS, verdict
from harness.research.standings import Standings
from harness.research.task import Task
from harness.spend.gate import Gate
from harness.text import format_score

_FEWEST_REPEATS = 2
# A leader whose score seems exact is measured again for its first few challengers, and after that
# as often as it can be for a twentieth of the time.
_CHALLENGERS_THAT_CHECK, _EVALUATIONS_BETWEEN_CHECKS = 4, 20


@dataclass
class Confirmation:
    task: Task
    evaluator: Evaluator
    standings: Standings
    gate: Gate
    _leader_checked_at: float = 0

    async def is_promising(
        self, entry: Entry, leader: Entry, cases: Sequence[str], tried: int, step: str
    ) -> bool:
        """Whether it is worth confirming. Before it loses, the leader may be measured on the same seed."""
        ours, theirs = (each.measurement.metrics.get("stages_run", "") for each in (entry, leader))
        if self.task.origin and ours < theirs:  # an early stage's score is on another scale
            return False
        if self.task.beats(entry.score, leader.score):
            return True
        if leader.measurement.is_exact and (
            entry.score == leader.score or not self._is_check_due(leader, tried)
        ):
            return False
        found = await self._measure_leader(leader, cases, f"{step}/screen/leader", entry.measurement.seed)
        if found.score is None or self.task.beats(entry.score, found.score):
            return True
        await self.standings.notice_drift(leader, [found], step)
        is_quick = leader.measurement.seconds * FRESH_SEEDS <= self.task.settings.confirm_seconds
        if leader.measurement.is_exact or not is_quick:
            return False
        rounds = self._pairs(entry, leader, cases, f"{step}/screen/pair")  # one noisy pair is often wrong
        await rounds.add()
        return all(gain > 0 for gain in rounds.gains(entry, leader))

    async def confirm(
        self, entry: Entry, leader: Entry, cases: Sequence[str], tried: int, step: str
    ) -> Entry:
        """Gives it with the score that it has from now on, or eliminates it."""
        step, seen = f"{step}/confirm/{leader.record.id}", [entry.measurement]
        if entry.measurement.is_exact and leader.measurement.is_exact:
            seen += await self._repeat(entry, leader, cases, step)
            if seen[-1].score == entry.score and await self._is_steady(leader, cases, step):
                confirmed = entry.measurement.model_copy(update={"seeds": len(seen)})
                return Entry(entry.record, entry.program, confirmed).noted(self.task)
        return await self._in_pairs(entry, leader, cases, tried, step, seen)

    def _is_check_due(self, leader: Entry, tried: int) -> bool:
        waited = time.monotonic() - self._leader_checked_at
        if (
            tried > _CHALLENGERS_THAT_CHECK
            and waited < _EVALUATIONS_BETWEEN_CHECKS * leader.measurement.seconds
        ):
            return False
        self._leader_checked_at = time.monotonic()
        return True

    async def _repeat(
        self, entry: Entry, leader: Entry, cases: Sequence[str], step: str
    ) -> list[Measurement]:
        """Measure it on fresh seeds, until there are enough or one gives another score."""
        repeats: list[Measurement] = []
        while not has_enough_seeds(self.task, repeats, _FEWEST_REPEATS):
            self.gate.check_not_interrupted()
            if self.standings.best is not leader:
                self.standings.require_better_score(entry, leader)
            name = f"{step}/{len(repeats)}"
            repeats.append(found := await self.evaluator.measure(name, entry.program, cases))
            await self.evaluator.require_valid(name, found, leader.program, cases, Fate.UNCONFIRMED)
            if found.score != entry.score:
                break
        return repeats

    async def _is_steady(self, leader: Entry, cases: Sequence[str], step: str) -> bool:
        """Whether the leader still gives its score. If not, the machine may have made the gain."""
        for number in range(_FEWEST_REPEATS if leader.record.status == Fate.BASELINE else 1):
            found = await self._measure_leader(leader, cases, f"steady/{step}/{number}")
            if found.score not in (None, leader.score):
                return False
        return True

    async def _in_pairs(
        self,
        entry: Entry,
        leader: Entry,
        cases: Sequence[str],
        tried: int,
        step: str,
        seen: list[Measurement],
    ) -> Entry:
        rounds, holds = self._pairs(entry, leader, cases, f"{step}/pair"), None
        while holds is None or (holds and not rounds.are_enough):
            self.gate.check_not_interrupted()
            await rounds.add()
            gains = rounds.gains(entry, leader)
            if (decided := verdict(gains, tried)) is not None:
                holds = decided
        confirmed = Entry(entry.record, entry.program, rounds.mean(entry, [leader])).noted(self.task)
        if worst := rounds.collapses(entry, leader, seen):
            usual = format_score(statistics.median(rounds.scores(leader)))
            why = f"on some seeds it is far worse than the leader: {format_score(worst[0])} against {usual}"
        elif not holds:
            ours, theirs = (f"{statistics.mean(rounds.scores(each)):.6g}" for each in (entry, leader))
            why = f"on {len(gains)} fresh seeds it scores {ours} to the leader's {theirs}"
            why += ", and noise could explain any gain"
        else:
            return confirmed
        await self.standings.notice_drift(leader, rounds.measured[leader], step)
        raise EliminatedError(Fate.UNCONFIRMED, why)

    def _pairs(self, entry: Entry, leader: Entry, cases: Sequence[str], step: str) -> Rounds:
        async def on_failure(who: Entry, found: Measurement, name: str) -> None:
            if who is entry:
                await self.evaluator.require_valid(name, found, leader.program, cases, Fate.UNCONFIRMED)
            await self.standings.notice_failure(leader, found, cases, name)

        return Rounds(self.task, self.evaluator, {entry: "", leader: "/leader"}, cases, step, on_failure)

    async def _measure_leader(
        self, leader: Entry, cases: Sequence[str], step: str, seed: int | None = None
    ) -> Measurement:
        found = await self.evaluator.measure(step, leader.program, cases, seed)
        if found.outcome != "valid":
            await self.standings.notice_failure(leader, found, cases, step)
        return found
