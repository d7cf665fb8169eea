"""Running the loop in lanes, none of which waits for another, until a rule or the gate stops them."""

import asyncio
from itertools import count

import structlog

from harness.errors import NoValidAnswerError
from harness.ledger import candidates
from harness.ledger.candidates import Candidate, Fate
from harness.reports.progress import Progress
from harness.research.loop import Loop
from harness.research.standings import EliminatedError
from harness.research.turns import Schedule, Turns
from harness.spend.gate import Gate, as_stop
from harness.spend.money import dollars
from harness.spend.pacing import Forecast, Pacer


class Lanes:
    def __init__(self, loop: Loop, gate: Gate, schedule: Schedule, progress: Progress) -> None:
        self._loop, self._gate, self._schedule, self._progress = loop, gate, schedule, progress
        self._turns, self._pacer = Turns(schedule), Pacer(gate)

    async def run(self) -> str:
        """Gives the rule that ended the search. Any other cause is in the gate's `stops`."""
        async with asyncio.TaskGroup() as group:
            for lane in range(1, self._schedule.width + 1):
                group.create_task(self._run_lane(lane))
        return self._turns.stop_reason

    async def _run_lane(self, lane: int) -> None:
        """Never raises, since that would cancel the paid calls of other lanes."""
        try:
            for generation in count(1):
                self._progress.lanes[lane] = "waiting"
                if not await self._turns.begin(generation):
                    return
                try:
                    async with self._pacer.earmark("one more candidate, with its checks,", self._forecast):
                        if not self._turns.out_of_time():
                            await self._make_candidate(lane, generation)
                finally:
                    self._turns.end()
        except Exception as error:
            self._gate.close(as_stop(error))
        finally:
            self._progress.lanes[lane] = "done"

    async def _forecast(self) -> list[Forecast]:
        # The judges' briefs do not exist yet. They hold the same task and program, so this one stands in.
        loop = self._loop
        brief = loop.engineers_brief(await loop.choose(), turn=0)
        return [await loop.dispatcher.forecast(contract, brief) for contract in loop.roles.in_order]

    async def _make_candidate(self, lane: int, generation: int) -> None:
        def show(phase: str) -> None:
            self._progress.lanes[lane] = f"generation {generation}: {phase}"

        run_id, standings = self._gate.run_id, self._loop.standings
        record = Candidate(f"{run_id}-{lane}.{generation}", run_id, standings.baseline.record.lineage)
        try:
            await self._loop.attempt(
                record, f"lane/{lane}/generation/{generation}", lane + generation - 2, show
            )
        except EliminatedError as eliminated:
            record.status, record.detail = eliminated.fate, str(eliminated)
        except NoValidAnswerError as error:
            record.status, record.detail = Fate.DROPPED, str(error)
        except Exception as error:
            raise self._gate.close(as_stop(error)) from error.__cause__  # before the save lets others start
        finally:
            await self._gate.database.transact(candidates.save, record)
        self._progress.best = standings.best.score
        self._progress.fates[record.status] += 1
        facts = {"score": record.score, "spent": dollars((await self._gate.balance()).spent)}
        detail = record.idea if record.status in (Fate.PROMOTED, Fate.ABSTAINED) else record.detail
        structlog.get_logger().info(str(record.status), candidate=record.id, **facts, detail=detail)
        self._turns.count(record)
