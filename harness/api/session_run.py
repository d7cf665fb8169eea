"""The run behind a Python session.

`run_workflow` calls a function and ends the run when that returns, whereas a session is an `async with`
block in the user's own task. So the workflow runs in a background task, and waits there until the block ends.
"""

import asyncio
from pathlib import Path
from typing import Any, NamedTuple

from harness.agent.agent import Agent
from harness.aio import uninterrupted
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.errors import BudgetExhaustedError, FailClosedError, InterruptError
from harness.ledger.runs import NewRun
from harness.ledger.scope import Scope
from harness.reports.views.spend import count_unmetered
from harness.routing.answer import RoleAnswer
from harness.routing.connect import connect
from harness.routing.table import RouteTable
from harness.runtime.context import RunContext
from harness.runtime.workflow import run_workflow
from harness.workspace.host import SandboxHost


class Bill(NamedTuple):
    """The nano-dollars that a session has spent, and the number of calls that those leave out."""

    spent: int
    unmetered_calls: int


class SessionCalls:
    """Makes the calls of a session's open run, and sees that each is settled before the run ends."""

    def __init__(self, run: RunContext, agent: Agent, closing: asyncio.Event) -> None:
        self._run = run
        self._agent = agent
        self._closing = closing
        self._in_flight: set[asyncio.Task[RoleAnswer[Any]]] = set()
        self._final_bill: Bill | None = None

    @property
    def run_id(self) -> str:
        return self._run.id

    @property
    def is_closed(self) -> bool:
        """Whether the session has ended, so that no call may start."""
        return self._closing.is_set()

    @property
    def bill(self) -> Bill:
        """The bill so far. It can still be read once the ledger is closed."""
        if self._final_bill:
            return self._final_bill
        unmetered_calls = self._run.database.read(count_unmetered, Scope(run_id=self._run.id))
        return Bill(self._run.gate.balance().spent, unmetered_calls)

    async def ask(self, contract: Contract[Any], brief: Brief, step: str) -> RoleAnswer[Any]:
        """Make one call. It runs in a task of its own, and so goes on if the caller is cancelled."""
        with self._run.events.as_current():  # the caller's task does not belong to the run
            call = asyncio.create_task(self._agent.ask(contract, brief, step))
        self._in_flight.add(call)
        call.add_done_callback(self._on_call_done)
        return await asyncio.shield(call)

    def stop_because_of(self, error: BaseException) -> None:
        """Stop the run because the user's program raised `error`, unless it has stopped already."""
        if self._run.stop.is_set:
            return
        if isinstance(error, FailClosedError | BudgetExhaustedError):
            self._run.stop.set(error)
        else:
            self._run.stop.set(InterruptError(f"its program raised {type(error).__name__}"))

    async def wait_until_finished(self) -> None:
        """Wait for the session to end, and then for its calls in flight, since those are paid for.

        Cancelling this wait ends the session and cancels the calls.
        """
        try:
            await self._closing.wait()
            if self._in_flight:
                await asyncio.wait(self._in_flight)
        finally:
            self._closing.set()
            for call in self._in_flight:
                call.cancel()
            await uninterrupted(asyncio.gather(*self._in_flight, return_exceptions=True))
            self._final_bill = self.bill

    def _on_call_done(self, call: asyncio.Task[RoleAnswer[Any]]) -> None:
        self._in_flight.discard(call)
        if not call.cancelled():
            call.exception()  # marks an error as seen: its caller may have gone, and the ledger has it


class SessionRun:
    """Starts a run in a background task, and keeps it open until `close` is called."""

    def __init__(self, table: RouteTable, ledger_folder: Path, budget: int, wait_minutes: float) -> None:
        self._table = table
        self._ledger_folder = ledger_folder
        self._wait_minutes = wait_minutes
        self._opened: asyncio.Future[SessionCalls] = asyncio.Future()
        self._closing = asyncio.Event()
        new_run = NewRun(kind="session", task="a Python session", budget=budget)
        # Signals belong to the user's program.
        workflow = run_workflow(ledger_folder, new_run, self._workflow, heeds_signals=False)
        self._task = asyncio.create_task(workflow)

    async def wait_until_open(self) -> SessionCalls:
        """Wait until calls can be made. If the run ends before that, raise its cause."""
        either: list[asyncio.Future[Any]] = [self._opened, self._task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._opened.done():
            raise self._task.result().stop or InterruptError("interrupted")
        return self._opened.result()

    async def close(self) -> None:
        """End the session, and wait until its run has ended. The run need not have opened yet."""
        self._closing.set()
        await self._task

    async def _workflow(self, run: RunContext) -> None:
        host = SandboxHost([self._ledger_folder])
        async with connect(run, self._table, host, wait_minutes=self._wait_minutes) as dispatcher:
            agent = Agent(run=run, table=self._table, dispatcher=dispatcher, host=host)
            calls = SessionCalls(run, agent, self._closing)
            self._opened.set_result(calls)
            await calls.wait_until_finished()
