"""The lane after a run's last, which makes candidates of what rebuilds have gained.

Rebuilds are free, but their judges are not, so gains are saved up. A gain of at least `min_gain` is judged:

- after 2 builds, the next after 4 more, the next after 8, and so on, or when the rebuilds have given up,
  for as long as these judges have cost less than a tenth of the budget;
- whatever they have cost, when it meets the target, or when the search ends.

A candidate is always the leader's code with the best output, even if an earlier leader's code wrote that. So
its promotion loses neither a change to the code nor a record.

The lane ends with the others, and no stopping rule counts its candidates.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from harness.aio import uninterrupted
from harness.events.stream import emit
from harness.events.types import PhaseStarted
from harness.ledger import candidates, rebuilds
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.outputs import output_of, with_output
from harness.ledger.rebuilds import REBUILD
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.rebuilds.precedence import Precedence
from harness.research.search.rebuilds.rebuilder import BestRebuild, Rebuilder
from harness.research.task.definition import Program, Task
from harness.runtime.context import RunContext
from harness.spend.pacing import Forecaster, Pacer
from harness.text import counted

_POLL_SECONDS = 0.25
_SHARE_OF_BUDGET = 0.1

_RunCandidate = Callable[[Candidate], Awaitable[None]]


@dataclass(kw_only=True)
class RebuildLane:
    """Runs the rebuilds of one run, and sends their gains through the research loop."""

    task: Task
    run: RunContext
    number: int
    """The lane's number."""
    leaderboard: Leaderboard
    rebuilder: Rebuilder
    precedence: Precedence
    pacer: Pacer
    forecast: Forecaster
    """What a candidate's checks may cost."""
    budget: int
    records: list[Candidate]
    """The lane's candidates, which begin as those from before a resume."""
    _cost: int = field(default=0, init=False)
    _is_ending: asyncio.Event = field(default_factory=asyncio.Event, init=False)
    _has_ended: asyncio.Event = field(default_factory=asyncio.Event, init=False)

    async def work(self, run_candidate: _RunCandidate) -> None:
        """Work until `finish` is called, or the run stops."""
        try:
            await self.rebuilder.restore()
            for record in self.records:
                if record.status == CandidateStatus.UNFINISHED and not self._is_target_met:
                    await self._judge(record, run_candidate)
            if self.rebuilder.has_slots:
                await self._build_and_judge(run_candidate)
            while best := self._gain():  # again, if the leader's code changes meanwhile
                await self._judge(await self._new_record(best), run_candidate)
        finally:
            if self.rebuilder.has_slots or self.records:
                emit(PhaseStarted(phase="done", lane=self.number))
            self._has_ended.set()

    async def finish(self) -> None:
        """End the builds, and wait until any gain that is saved up has been judged."""
        self._is_ending.set()
        await self._has_ended.wait()

    async def _build_and_judge(self, run_candidate: _RunCandidate) -> None:
        building = asyncio.create_task(self.rebuilder.keep_building())
        try:
            self._cost = self.run.database.read(rebuilds.cost_in, self.run.id)
            emit(PhaseStarted(phase="rebuilding", lane=self.number))
            while not (self._is_ending.is_set() or self.run.stop.is_set):
                if (best := self._gain()) and self._is_due(best):
                    await self._judge(await self._new_record(best), run_candidate)
                    emit(PhaseStarted(phase="rebuilding", lane=self.number))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._is_ending.wait(), _POLL_SECONDS)
        finally:
            building.cancel()
            await uninterrupted(asyncio.wait([building]))

    @property
    def _is_target_met(self) -> bool:
        return self.task.meets_target(self.leaderboard.best.score)

    def _gain(self) -> BestRebuild | None:
        """Return the best rebuild, if it is worth judging and is no candidate's yet."""
        best = self.rebuilder.best
        if best is None or self._is_target_met:
            return None
        if not self.task.is_worth_judging(best.score, self.leaderboard.best.score):
            return None
        digest = self.task.digest(self._program_of(best))
        return None if any(record.digest == digest for record in self.records) else best

    def _is_due(self, best: BestRebuild) -> bool:
        if self.task.meets_target(best.score):
            return True
        if self._cost >= _SHARE_OF_BUDGET * self.budget or self.precedence.is_proposal_being_checked:
            return False
        if self.rebuilder.has_given_up:
            return True
        # A new leader's code first gets its chance to go on from the output.
        has_waited = self._builds_since_last(best) >= 2 ** (len(self.records) + 1)
        return has_waited and self.rebuilder.has_leaders_code(best)

    def _builds_since_last(self, best: BestRebuild) -> int:
        return self.rebuilder.builds_since(self.records[-1].started_at if self.records else 0, best)

    def _program_of(self, best: BestRebuild) -> Program:
        return with_output(self.leaderboard.best.program, output_of(best.program))

    async def _new_record(self, best: BestRebuild) -> Candidate:
        """Save a candidate at once, so that it can be exported or resumed even if no money is left."""
        generation = len(self.records) + 1
        builds = counted(max(1, self._builds_since_last(best)), "build")
        program = self._program_of(best)
        record = Candidate(
            id=f"{self.run.id}-{self.number}.{generation}",
            run_id=self.run.id,
            lineage=self.leaderboard.lineage,
            lane=self.number,
            generation=generation,
            role=REBUILD,
            parent_id=best.build.leader_id,
            commit_id=best.build.commit,
            digest=self.task.digest(program),
            idea=f"The same code, built again from its own output. This is the best of {builds}.",
        )
        if not self.rebuilder.has_leaders_code(best):
            leader = self.leaderboard.best
            record.parent_id = leader.id
            record.partner_id = best.build.leader_id
            record.idea = f"The same code, with a better output that the code of {record.partner_id} wrote."
            record.commit_id = await self.run.ledger.repository.commit(
                record.id, leader.record.commit_id, program, record.idea
            )
        await self.run.database.transact(candidates.save, record)
        self.records.append(record)
        return record

    async def _judge(self, record: Candidate, run_candidate: _RunCandidate) -> None:
        async with self.pacer.set_aside("judging what rebuilds have gained", self.forecast):
            await run_candidate(record)
        self._cost = self.run.database.read(rebuilds.cost_in, self.run.id)
