"""Running the loop in lanes, none of which waits for another, until a rule or the gate stops them."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Sequence
from functools import partial
from itertools import count
from typing import Any

from harness.contracts.contract import Contract
from harness.errors import AwaitingApprovalError, NoValidAnswerError
from harness.events.stream import emit
from harness.events.types import CandidateFinished, PhaseStarted, SearchUpdated
from harness.ledger import approvals, candidates
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.reports.phrases import describe_gain
from harness.research.evaluation.scored_candidate import EliminatedError
from harness.research.loop import Loop
from harness.research.search.stop_rules import StopRules
from harness.runtime.context import RunContext
from harness.runtime.notices import Notices
from harness.spend.money import dollars
from harness.spend.pacing import Forecast, Pacer

_ANSWER_POLL_SECONDS = 1


class Lanes:
    def __init__(self, loop: Loop, run: RunContext, turns: StopRules, notices: Notices) -> None:
        self._loop = loop
        self._run = run
        self._turns = turns
        self._statuses = Counter[CandidateStatus]()
        self._notices = notices
        self._pacer = Pacer(run.gate, run.stop)
        self._waiting = loop.leaderboard.waiting

    async def run(self, width: int, made: Sequence[Candidate]) -> str:
        """Gives the rule that ended the search. Any other cause is in the run's stop signal."""
        self._statuses.update(record.status for record in made if record.status != CandidateStatus.UNFINISHED)
        self._emit_update()
        self._waiting |= {
            record.id: record for record in made if record.status == CandidateStatus.AWAITING_APPROVAL
        }
        asked_for = await self._run.database.transact(approvals.latest_states, self._run.id)
        await self._guarded(self._carry_on([r for r in self._waiting.values() if r.id in asked_for]))
        async with asyncio.TaskGroup() as group:
            lanes = [
                group.create_task(self._guarded(self._run_lane(lane, [c for c in made if c.lane == lane])))
                for lane in range(1, width + 1)
            ]
            group.create_task(self._guarded(self._follow_answers(lanes)))
        if asked := await self._run.database.transact(approvals.pending, self._run.id):
            answer = f"harness approve or deny {', '.join(request.id for request in asked)}"
            self._run.stop.set(AwaitingApprovalError(f"only approval is left: {answer}, then harness resume"))
        return self._turns.stop_reason

    async def _guarded(self, work: Awaitable[None]) -> None:
        """Never raises, since that would cancel the paid calls of other lanes."""
        try:
            await work
        except Exception as error:
            self._run.stop.set(error)

    async def _run_lane(self, lane: int, made: Sequence[Candidate]) -> None:
        run_id = self._run.id
        lineage = self._loop.leaderboard.original.record.lineage
        try:
            await self._carry_on([record for record in made if record.status == CandidateStatus.UNFINISHED])
            for generation in count(len(made) + 1):
                emit(PhaseStarted(phase="waiting", lane=lane))
                if not await self._turns.begin(generation):
                    return
                record = Candidate(
                    f"{run_id}-{lane}.{generation}", run_id, lineage, lane=lane, generation=generation
                )
                try:
                    async with self._pacer.set_aside(
                        "one more candidate, with its checks,", partial(self._forecast, generation)
                    ):
                        if not self._turns.out_of_time():
                            await self._see_through(record)
                finally:
                    self._turns.end()
        finally:
            emit(PhaseStarted(phase="done", lane=lane))

    async def _carry_on(self, records: Sequence[Candidate]) -> None:
        for record in records:
            self._run.stop.check()
            self._turns.carry_on()
            try:
                await self._see_through(record)
            finally:
                self._turns.end()

    async def _follow_answers(self, lanes: Sequence[asyncio.Task[None]]) -> None:
        while not self._run.stop.causes:
            working = (await asyncio.wait(lanes, timeout=_ANSWER_POLL_SECONDS))[1]
            await self._carry_on(due := await self._due())
            if not (working or due):
                return

    async def _due(self) -> list[Candidate]:
        """The best waiting candidate that has its answer, has lost its lead, or has none left ahead of it."""
        task = self._loop.task
        best = self._loop.leaderboard.best
        waiting = list(self._waiting.values())
        states = await self._run.database.transact(approvals.latest_states, self._run.id) if waiting else {}
        for place, record in enumerate(sorted(waiting, key=lambda r: task.gain(best.score, r.score or 0))):
            ready = states[record.id] != "pending" if record.id in states else place == 0
            is_ahead = best.record.id in record.compared_with or task.beats(record.score or 0, best.score)
            if ready or not is_ahead:
                return [record]
        return []

    async def _forecast(self, generation: int) -> list[Forecast]:
        # The others' briefs do not exist yet. They hold the same task and program, so this one stands in.
        loop = self._loop
        brief = await loop.selector.brief_for(loop.selector.survey())
        roles: list[Contract[Any]] = [*loop.selector.counsel.due(generation), *loop.roles.core]
        roles += [loop.roles.operator] if loop.roles.operator and loop.costly.steps else []
        calls = [await loop.dispatcher.forecast(contract, brief) for contract in roles]
        return [*calls, Forecast(loop.costly.price, loop.costly.price)]

    async def _see_through(self, record: Candidate) -> None:
        lane = record.lane or 0
        generation = record.generation or 0
        before = record.status

        def show(phase: str) -> None:
            if before != CandidateStatus.AWAITING_APPROVAL:  # its lane has moved on
                emit(PhaseStarted(phase=phase, lane=lane, generation=generation))

        try:
            await self._loop.attempt(record, show)
        except EliminatedError as eliminated:
            record.status = eliminated.fate
            record.detail = str(eliminated)
        except NoValidAnswerError as error:
            record.status = CandidateStatus.DROPPED
            record.detail = str(error)
        except Exception as error:
            raise self._run.stop.set(error) from error.__cause__  # before the save lets others start
        finally:
            await self._run.database.transact(candidates.save, record)
        self._waiting.pop(record.id, None)
        self._waiting |= {record.id: record} if record.status == CandidateStatus.AWAITING_APPROVAL else {}
        if record.status != before:
            self._statuses.subtract([before] if before == CandidateStatus.AWAITING_APPROVAL else [])
            self._announce(record)
            self._turns.count(record)

    def _emit_update(self) -> None:
        leaderboard = self._loop.leaderboard
        statuses = {str(status): count for status, count in self._statuses.items() if count}
        emit(
            SearchUpdated(baseline=leaderboard.baseline.score, best=leaderboard.best.score, statuses=statuses)
        )

    def _announce(self, record: Candidate) -> None:
        leaderboard = self._loop.leaderboard
        spent = dollars(self._run.gate.balance().spent)
        self._statuses[record.status] += 1
        self._emit_update()
        detail = (
            record.idea
            if record.status in (CandidateStatus.PROMOTED, CandidateStatus.ABSTAINED)
            else record.detail
        )
        emit(
            CandidateFinished(
                candidate=record.id, status=record.status, score=record.score, spent=spent, detail=detail
            )
        )
        if record.status == CandidateStatus.PROMOTED:
            gain = describe_gain(leaderboard.baseline.score, record.score)
            self._notices.send(
                "new_best", record.run_id, f"a new best, {record.id}: {gain}, for {spent} so far"
            )
