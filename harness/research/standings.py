"""Who leads, and the counterexamples that a leader must pass."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from harness.ledger import candidates
from harness.ledger.accounts import Book
from harness.ledger.candidates import Candidate, Fate, Milestone
from harness.ledger.database import Database
from harness.log import log
from harness.research.entry import EliminatedError, Entry
from harness.research.evaluation import Evaluator
from harness.research.measurement import Measurement
from harness.research.task import Task


class Standings:
    def __init__(
        self,
        task: Task,
        book: Book,
        ever_led: list[Entry],
        cases: list[str],
        evaluator: Evaluator,
        database: Database,
    ) -> None:
        """`ever_led` is the user's own program, an earlier run's best, and this run's promotions."""
        self.original, self.cases = ever_led[0], cases
        self.ever_led = {entry.record.id: entry for entry in ever_led}
        self.waiting: dict[str, Candidate] = {}
        """Those that would lead, if a costly step were approved."""
        self._task, self._book, self._evaluator, self._database = task, book, evaluator, database
        self._leaders = [entry for entry in ever_led if entry.record.status != Fate.REVOKED]
        self._lock = asyncio.Lock()

    @property
    def best(self) -> Entry:
        return self._leaders[-1]

    @property
    def baseline(self) -> Entry:
        return [entry for entry in self._leaders[:2] if entry.record.status == Fate.BASELINE][-1]

    def require_lead(self, entry: Entry, leader: Entry) -> None:
        """`leader` led when the candidate was begun."""
        if not self._task.beats(entry.score, self.best.score):
            if self._task.beats(entry.score, leader.score):
                raise EliminatedError(
                    Fate.SUPERSEDED, f"it beat {leader.record.id}, but not {self.best.record.id}"
                )
            raise EliminatedError(Fate.NOT_BETTER, entry.measurement.feedback)
        for rival in () if entry.record.id in self.waiting else self.waiting.values():
            if not self._task.beats(entry.score, rival.score or 0):  # it is judged only if that one is denied
                raise EliminatedError(Fate.AWAITING_APPROVAL, f"it waits behind {rival.id}")

    async def promote(
        self,
        entry: Entry,
        leader: Entry,
        passed: Sequence[str],
        step: str,
        confirm: Callable[[Entry, Entry], Awaitable[Entry]],
    ) -> Entry:
        """`passed` are the cases that it has been measured on. Other lanes may have found more since."""
        async with self._lock:
            self.require_lead(entry, leader)
            if self.best is not leader and (entry.measurement.error or self.best.measurement.error):
                self.require_lead(entry := await confirm(entry, self.best), leader)
            again = entry.measurement if self.cases == list(passed) else await self._recheck(entry, step)
            if again.outcome == "error":
                raise EliminatedError(Fate.SCORER_ERROR, again.feedback)
            if again.outcome == "invalid":
                raise EliminatedError(Fate.KILLED, "it fails a counterexample found for another candidate")
            entry.record.status, entry.record.rank = Fate.PROMOTED, len(self.ever_led)
            entry.record.reached = Milestone.PROMOTED
            await self._database.transact(candidates.save, entry.record)
            self._leaders.append(entry)
            self.ever_led[entry.record.id] = entry
            return entry

    async def add_cases(self, cases: Sequence[str], killed: Entry, step: str) -> None:
        """Another lane may have promoted the same fault, so the leader is tested again."""
        async with self._lock:
            for case in cases:
                if case not in self.cases:
                    key = (self._book, str(self._task.folder), case, killed.record.id)
                    await self._database.transact(candidates.add_counterexample, *key)
                    self.cases.append(case)
            await self.retest(step, f"it fails what killed {killed.record.id}")

    async def still_passes(self, entry: Entry) -> bool:
        """Counterexamples may have been found since it was measured."""
        return (
            entry is self.best or not self.cases or (await self._recheck(entry, "archive")).outcome == "valid"
        )

    async def retest(self, step: str, why: str) -> None:
        while self.cases and self.best is not self.original:
            if (await self._recheck(self.best, step)).outcome != "invalid":
                break
            if self.best.record.status == Fate.BASELINE:  # a copy of an earlier run's promotion
                await self._database.transact(candidates.revoke, self.best.record.parent_id, why)
            await self._revoke(self.best, why)

    async def rescore(self, original: Measurement) -> None:
        """After a change of scorer, a leader stays only if it still beats the one before it."""
        ahead: Entry | None = None
        for entry in list(self._leaders):
            if entry.record.scorer != self._task.scorer:
                step = f"rescore/{entry.record.id}"
                found = await self._evaluator.estimate(step, entry.program, self.cases) if ahead else original
                if found.outcome != "valid":
                    await self._revoke(entry, f"the changed scorer refuses it: {found.feedback}")
                    continue
                entry.measurement = found
                entry.noted(self._task)
            if ahead and not self._task.beats(entry.score, ahead.score):
                await self._revoke(entry, f"by the changed scorer, it does not beat {ahead.record.id}")
                continue
            await self._database.transact(candidates.save, entry.record)
            ahead = entry

    async def _revoke(self, entry: Entry, why: str) -> None:
        self._leaders.remove(entry)
        if entry.record.status == Fate.BASELINE:
            self.original.record.rank = 0
        entry.record.status, entry.record.detail = Fate.REVOKED, why
        await self._database.transact(candidates.save, self.original.record, entry.record)
        log.warning("promotion revoked", candidate=entry.record.id, detail=why)

    async def _recheck(self, entry: Entry, step: str) -> Measurement:
        seed = entry.measurement.seed
        return await self._evaluator.measure(f"{step}/recheck", entry.program, self.cases, seed)
