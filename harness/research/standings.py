"""Who leads, and the counterexamples that a leader must pass."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

import structlog

from harness.ledger import candidates
from harness.ledger.accounts import Book
from harness.ledger.candidates import Candidate, Fate
from harness.ledger.database import Database
from harness.research.evaluation import Evaluator
from harness.research.measurement import Measurement
from harness.research.task import Program, Task


@dataclass(frozen=True)
class Entry:
    """A candidate with a valid measurement."""

    record: Candidate
    program: Program
    measurement: Measurement

    @property
    def score(self) -> float:
        assert self.measurement.score is not None
        return self.measurement.score


class EliminatedError(Exception):
    def __init__(self, fate: Fate, detail: str) -> None:
        super().__init__(detail)
        self.fate = fate


class Standings:
    def __init__(
        self,
        task: Task,
        book: Book,
        starts: list[Entry],
        cases: list[str],
        evaluator: Evaluator,
        database: Database,
    ) -> None:
        """`starts` is the user's own program, then the earlier best that the run builds on, if any."""
        self.original, self.baseline, self.cases = starts[0], starts[-1], cases
        self.ever_led = {entry.record.id: entry for entry in starts}
        self._task, self._book, self._evaluator, self._database = task, book, evaluator, database
        self._leaders = list(starts)
        self._lock = asyncio.Lock()

    @property
    def best(self) -> Entry:
        return self._leaders[-1]

    def require_lead(self, entry: Entry, parent: Entry) -> None:
        if self._task.beats(entry.score, self.best.score):
            return
        if self._task.beats(entry.score, parent.score):
            raise EliminatedError(Fate.SUPERSEDED, f"it beat its parent, but not {self.best.record.id}")
        raise EliminatedError(Fate.NOT_BETTER, entry.measurement.feedback)

    async def promote(self, entry: Entry, parent: Entry, passed: Sequence[str], step: str) -> None:
        """`passed` are the cases that it has been measured on. Other lanes may have found more since."""
        async with self._lock:
            self.require_lead(entry, parent)
            again = entry.measurement if self.cases == list(passed) else await self._recheck(entry, step)
            if again.outcome == "error":
                raise EliminatedError(Fate.SCORER_ERROR, again.feedback)
            if again.outcome == "invalid":
                raise EliminatedError(Fate.KILLED, "it fails a counterexample found for another candidate")
            entry.record.status, entry.record.rank = Fate.PROMOTED, len(self.ever_led)
            await self._database.transact(candidates.save, entry.record)
            self._leaders.append(entry)
            self.ever_led[entry.record.id] = entry

    async def add_cases(self, cases: Sequence[str], killed: Entry, step: str) -> None:
        """Another lane may have promoted the same fault, so the leader is tested again."""
        async with self._lock:
            for case in cases:
                if case not in self.cases:
                    key = (self._book, str(self._task.folder), case, killed.record.id)
                    await self._database.transact(candidates.add_counterexample, *key)
                    self.cases.append(case)
            while self.best is not self.original:
                if (await self._recheck(self.best, step)).outcome != "invalid":
                    break
                await self._revoke(self._leaders.pop(), f"it fails what killed {killed.record.id}")

    async def _revoke(self, entry: Entry, why: str) -> None:
        if entry is self.baseline:
            self.baseline = self.original
            await self._database.transact(candidates.save, self.original.record)
        entry.record.status, entry.record.detail = Fate.REVOKED, why
        await self._database.transact(candidates.save, entry.record)
        structlog.get_logger().warning("promotion revoked", candidate=entry.record.id, detail=why)

    async def _recheck(self, entry: Entry, step: str) -> Measurement:
        seed = entry.measurement.seed
        return await self._evaluator.measure(f"{step}/recheck", entry.program, self.cases, seed)
