"""Running the research loop in parallel lanes, until a stopping rule or the budget ends the search.

A lane makes one candidate after another, and waits for no other lane. Its nth candidate is its
generation n. A candidate that awaits approval leaves its lane, and is carried on by a task of its own.
A task whose answer is its output has one more lane, for rebuilds.
"""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from harness.errors import BudgetExhaustedError
from harness.events.stream import emit
from harness.events.types import PhaseStarted
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.rebuilds import REBUILD
from harness.research.loop import ResearchLoop
from harness.research.search.announcer import Announcer
from harness.research.search.approval_queue import ApprovalQueue
from harness.research.search.engineers import Engineers
from harness.research.search.forecast import CandidateForecaster
from harness.research.search.rebuilds.lane import RebuildLane
from harness.research.search.stop_rules import StopRules
from harness.runtime.context import RunContext
from harness.runtime.progress_file import SEARCHING
from harness.spend.pacing import Pacer

_APPROVAL_POLL_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class Lanes:
    """All the lanes of one run."""

    run: RunContext
    width: int
    lineage: str
    before_resume: Sequence[Candidate]
    """The run's candidates from before it was resumed."""
    loop: ResearchLoop
    engineers: Engineers
    stop_rules: StopRules
    pacer: Pacer
    forecaster: CandidateForecaster
    approval_queue: ApprovalQueue
    announcer: Announcer
    rebuild_lane: RebuildLane | None
    _has_begun: asyncio.Event = field(default_factory=asyncio.Event, init=False)

    async def search(self) -> str:
        """Run every lane to its end, and return the rule that ended the search.

        Any other cause, such as the budget or an error, is in the run's stop signal.
        """
        self.announcer.announce_start(self.before_resume)
        for record in self.before_resume:
            self.approval_queue.update(record)
        # The user may have answered while the run was stopped.
        requested = await self.approval_queue.with_requests()
        await self._stop_run_on_error(self._carry_on(requested))

        async with asyncio.TaskGroup() as group:
            lane_tasks = [
                group.create_task(self._stop_run_on_error(self._run_lane(lane)))
                for lane in range(1, self.width + 1)
            ]
            if self.rebuild_lane:
                rebuilding = self.rebuild_lane.work(self._run_candidate)
                group.create_task(self._stop_run_on_error(rebuilding))
                lane_tasks.append(group.create_task(self._finish_rebuilds_after(list(lane_tasks))))
            group.create_task(self._stop_run_on_error(self._follow_approvals(lane_tasks)))
        await self.approval_queue.stop_run_if_unanswered()
        return self.stop_rules.stop_reason

    async def _stop_run_on_error(self, work: Awaitable[None]) -> None:
        """Turn an error into the stop signal. Raising it would cancel the paid calls of other lanes."""
        try:
            await work
        except Exception as error:
            self.run.stop.set(error)

    async def _finish_rebuilds_after(self, lane_tasks: Sequence[asyncio.Task[None]]) -> None:
        assert self.rebuild_lane
        await asyncio.wait(lane_tasks)
        await self.rebuild_lane.finish()

    async def _run_lane(self, lane: int) -> None:
        begun = [record for record in self.before_resume if record.lane == lane]
        unfinished = [record for record in begun if record.status == CandidateStatus.UNFINISHED]
        try:
            if not self.stop_rules.is_target_met:
                await self._carry_on(unfinished)
            for generation in count(len(begun) + 1):
                emit(PhaseStarted(phase="waiting", lane=lane))
                if not await self.stop_rules.admit(generation):
                    return
                with self.stop_rules.candidate_in_progress():
                    await self._run_new_candidate(lane, generation)
        finally:
            emit(PhaseStarted(phase="done", lane=lane))

    async def _run_new_candidate(self, lane: int, generation: int) -> None:
        """Wait until the budget has room for a candidate and all its checks, and then run it."""
        record = Candidate(
            id=f"{self.run.id}-{lane}.{generation}",
            run_id=self.run.id,
            lineage=self.lineage,
            lane=lane,
            generation=generation,
        )
        forecast = partial(self.forecaster.forecast, record)
        try:
            async with self.pacer.set_aside("one more candidate, with its checks,", forecast):
                if not (self.stop_rules.is_target_met or self.stop_rules.is_out_of_time()):
                    await self._run_candidate(record)
        except BudgetExhaustedError:
            if self.rebuild_lane:  # what is left may still pay for its judges
                await self.rebuild_lane.finish()
            if not self.stop_rules.is_target_met:  # another lane may have met it during the wait
                raise

    async def _carry_on(self, records: Sequence[Candidate]) -> None:
        """Run candidates that were begun earlier. No stopping rule applies to them."""
        for record in records:
            self.run.stop.check()
            with self.stop_rules.candidate_in_progress():
                await self._run_candidate(record)

    async def _follow_approvals(self, lane_tasks: Sequence[asyncio.Task[None]]) -> None:
        """Carry on each waiting candidate when it is ready, until the lanes have ended and none is."""
        while not self.run.stop.is_set:
            _, running_lanes = await asyncio.wait(lane_tasks, timeout=_APPROVAL_POLL_SECONDS)
            ready = await self.approval_queue.next_ready()
            if ready:
                await self._carry_on([ready])
            elif not running_lanes:
                return

    async def _run_candidate(self, record: Candidate) -> None:
        if not self._has_begun.is_set():  # only now is it known that the budget has room for a candidate
            self._has_begun.set()
            emit(PhaseStarted(phase=SEARCHING))
        previous_status = record.status
        await self.loop.run_candidate(record)
        self.approval_queue.update(record)
        if record.status != previous_status:
            self.engineers.count_outcome(record)
            self.announcer.announce_outcome(record, previous_status)
            if record.role != REBUILD:
                self.stop_rules.count_outcome(record)
