"""Asking roles, any number of times and at once, under one budget."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import Any

from harness.aio import uninterrupted
from harness.api.table import Table, contents_of
from harness.config import suggest
from harness.contracts.brief import Brief, as_data
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import Prose
from harness.errors import ConfigError, FailClosedError, InterruptError
from harness.ledger.runs import NewRun
from harness.paths import folders_named, ledger_folder
from harness.routing.connect import connect
from harness.routing.dispatcher import Dispatcher
from harness.routing.policies import load_contracts
from harness.routing.table import RouteTable
from harness.runtime.context import RunContext
from harness.runtime.workflow import run_workflow
from harness.spend.money import as_usd, budget_from
from harness.workspace.host import SandboxHost
from harness.workspace.secret_files import why_secret


@dataclass(frozen=True, kw_only=True)
class Answer:
    text: str
    """The reply. For a role that decides, its envelope as JSON; for an image, base64."""
    envelope: dict[str, Any] | None
    """Validated against the role's contract. None for a role that answers in prose."""
    link: str
    """The `provider:model` that answered."""
    model: str | None
    """The provider's own name for what answered, if it gave one."""
    step: str
    """That of its requests in `read_calls`."""


class Session:
    """One run in the ledger, with one cap. Only `open_session` makes one."""

    def __init__(
        self,
        table: RouteTable,
        contracts: Mapping[str, Contract[Any]],
        dispatcher: Dispatcher,
        run: RunContext,
    ) -> None:
        self._table = table
        self._contracts = contracts
        self._dispatcher = dispatcher
        self._run = run
        self._numbers = count(1)
        self._in_flight: set[asyncio.Task[Any]] = set()
        self._left = asyncio.Event()
        self._spent: int | None = None

    @property
    def run_id(self) -> str:
        return self._run.id

    @property
    def spent_usd(self) -> Decimal:
        return as_usd(self._run.gate.balance().spent if self._spent is None else self._spent)

    async def ask(self, role: str, prompt: str, *, files: Mapping[str, str] | None = None) -> Answer:
        """Go down the role's chain until a link answers validly. `files` are texts to show, by name.

        If you cancel it, the call still finishes, so that its cost is known.
        """
        if self._left.is_set():
            raise InterruptError("the session has ended")
        contract = self._contract_of(role)
        brief = self._brief(prompt, files or {})
        step = f"call/{next(self._numbers)}"
        with self._run.events.as_current():  # the caller's task does not belong to the run
            asking = asyncio.create_task(self._dispatcher.ask(contract, brief, step))
        self._in_flight.add(asking)
        asking.add_done_callback(self._forget)
        said = (answer := await asyncio.shield(asking)).envelope
        envelope = None if isinstance(said, Prose) else said.model_dump()
        text = said.text if envelope is None else said.model_dump_json()
        return Answer(text=text, envelope=envelope, link=str(answer.link), model=answer.model, step=step)

    def _forget(self, asking: asyncio.Task[Any]) -> None:
        self._in_flight.discard(asking)
        if not asking.cancelled():
            asking.exception()  # its caller may have gone, and the ledger has it

    def _abandon(self, cause: BaseException) -> None:
        if not self._run.stop.is_set:
            stopped = InterruptError(f"its program raised {type(cause).__name__}")
            self._run.stop.set(cause if isinstance(cause, FailClosedError) else stopped)

    def _contract_of(self, role: str) -> Contract[Any]:
        if not (contract := self._contracts.get(role)):
            raise ConfigError(f"{self._table.source} has no route {role!r}; {suggest(role, self._contracts)}")
        if contract.envelope is Prose and contract.policy.mode == "write":
            raise ConfigError(f"{role} writes files, and a session has no folder: use harness delegate")
        return contract

    def _brief(self, prompt: str, files: Mapping[str, str]) -> Brief:
        if not isinstance(files, Mapping) or not all(
            isinstance(x, str) for x in (prompt, *files, *files.values())
        ):
            raise ConfigError('the prompt must be text, and files a mapping such as {"a.py": "its text"}')
        if not prompt.strip():
            raise ConfigError("the prompt is empty")
        shown = "".join(as_data(f"file {name}", text) + "\n" for name, text in files.items())
        raw = (shown + prompt).encode(errors="replace")
        if variable := self._table.key_in(raw):
            raise ConfigError(f"the prompt or a file holds the value of {variable}, so it was not sent")
        for name, text in files.items():
            if reason := why_secret(name, text.encode(errors="replace")):
                raise ConfigError(f"{name} {reason}, so it was not sent")
        return Brief(body=raw.decode(), files={name: [text] for name, text in files.items()})

    async def _see_out(self) -> None:
        """Calls that were sent are paid for, so they finish unless we are cancelled too."""
        try:
            await self._left.wait()
            if self._in_flight:
                await asyncio.wait(self._in_flight)
        finally:
            self._left.set()
            for asking in self._in_flight:
                asking.cancel()
            await uninterrupted(asyncio.gather(*self._in_flight, return_exceptions=True))
            self._spent = self._run.gate.balance().spent


@asynccontextmanager
async def open_session(
    table: Table, *, budget: Decimal | float | str, ledger: str | os.PathLike[str] | None = None
) -> AsyncIterator[Session]:
    """`budget` is in US dollars. On leaving, calls in flight finish, and the run's report is written."""
    routes = contents_of(table)
    folder = ledger_folder(ledger)
    contracts = load_contracts(routes, folders_named("agents"))
    opened: asyncio.Future[Session] = asyncio.Future()

    async def work(run: RunContext) -> None:
        async with connect(run, routes, SandboxHost([folder])) as dispatcher:
            session = Session(routes, contracts, dispatcher, run)
            opened.set_result(session)
            if abandoned:
                session._left.set()
            await session._see_out()

    new_run = NewRun("session", "a Python session", budget_from(budget))
    abandoned = False
    running = asyncio.create_task(run_workflow(folder, new_run, work, heeds_signals=False))
    try:
        either: list[asyncio.Future[Any]] = [opened, running]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not opened.done():
            raise running.result().stop or InterruptError("interrupted")
        try:
            yield opened.result()
        except BaseException as error:
            opened.result()._abandon(error)
            raise
    finally:
        abandoned = True
        if opened.done():
            opened.result()._left.set()
        await running
