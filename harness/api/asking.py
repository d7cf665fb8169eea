"""Asking roles, any number of times and at once, under one budget."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import Any

from harness.adapters.clis.workplace import Host
from harness.api.table import Table
from harness.config import suggest
from harness.contracts.brief import Brief, as_data
from harness.contracts.contract import Contract
from harness.contracts.envelopes import Prose
from harness.errors import ConfigError, InterruptError
from harness.ledger.runs import Opening
from harness.routing.connect import open_adapters
from harness.routing.dispatch import Dispatcher
from harness.routing.health import Health
from harness.routing.policies import load_contracts
from harness.routing.table import RouteTable
from harness.session import run_session
from harness.spend.gate import Gate
from harness.spend.money import as_usd, budget_from
from harness.waiting import uninterrupted
from harness.workspace import folders_named, ledger_folder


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


class Session:
    """One run in the ledger, with one cap. `open_session` makes one."""

    def __init__(
        self, table: RouteTable, contracts: Mapping[str, Contract[Any]], dispatcher: Dispatcher, gate: Gate
    ) -> None:
        self._table, self._contracts, self._dispatcher, self._gate = table, contracts, dispatcher, gate
        self._numbers = count(1)
        self._in_flight: set[asyncio.Task[Any]] = set()
        self._left = asyncio.Event()

    @property
    def run_id(self) -> str:
        return self._gate.run_id

    @property
    def spent_usd(self) -> Decimal:
        """So far. Once the session has ended, `read_runs` has it."""
        self._check_open()
        return as_usd(self._gate.balance().spent)

    async def ask(self, role: str, prompt: str, *, files: Mapping[str, str] | None = None) -> Answer:
        """Go down the role's chain until a link answers validly. `files` are texts to show, by name."""
        self._check_open()
        contract, brief = self._contract_of(role), self._brief(prompt, files or {})
        asking = asyncio.create_task(self._dispatcher.ask(contract, brief, f"call/{next(self._numbers)}"))
        self._in_flight.add(asking)
        asking.add_done_callback(self._in_flight.discard)
        answer = await asking
        said, link = answer.envelope, str(answer.link)
        if isinstance(said, Prose):
            return Answer(text=said.text, envelope=None, link=link, model=answer.model)
        return Answer(text=said.model_dump_json(), envelope=said.model_dump(), link=link, model=answer.model)

    def _check_open(self) -> None:
        if self._left.is_set():
            raise InterruptError("the session has ended")

    def _contract_of(self, role: str) -> Contract[Any]:
        if not (contract := self._contracts.get(role)):
            raise ConfigError(f"{self._table.source} has no route {role!r}; {suggest(role, self._contracts)}")
        if contract.envelope is Prose and contract.policy.mode == "write":
            raise ConfigError(f"{role} writes files, and a session has no folder: use harness delegate")
        return contract

    def _brief(self, prompt: str, files: Mapping[str, str]) -> Brief:
        if not prompt.strip():
            raise ConfigError("the prompt is empty")
        shown = "".join(as_data(f"file {name}", text) + "\n" for name, text in files.items())
        raw = (shown + prompt).encode(errors="replace")
        if variable := self._table.key_in(raw):
            raise ConfigError(f"the prompt or a file holds the value of {variable}, so it was not sent")
        return Brief("", raw.decode(), {name: [text] for name, text in files.items()})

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


@asynccontextmanager
async def open_session(
    table: Table, *, budget: Decimal | float | str, ledger: str | os.PathLike[str] | None = None
) -> AsyncIterator[Session]:
    """`budget` is in US dollars. On leaving, calls in flight finish, and the run's report is written."""
    routes, folder = table._loaded, ledger_folder(ledger)
    contracts = load_contracts(routes, folders_named("agents"))
    opened: asyncio.Future[Session] = asyncio.Future()

    async def work(gate: Gate) -> str:
        async with open_adapters(routes, Host([folder])) as adapters:
            session = Session(routes, contracts, Dispatcher(routes, adapters, gate, Health()), gate)
            opened.set_result(session)
            if abandoned:
                session._left.set()
            await session._see_out()
        return ""

    opening, abandoned = Opening("delegate", "a Python session", budget_from(budget)), False
    running = asyncio.create_task(run_session(folder, opening, work, heeds_signals=False))
    try:
        either: list[asyncio.Future[Any]] = [opened, running]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not opened.done():
            raise running.result().stop or InterruptError("interrupted")
        yield opened.result()
    finally:
        abandoned = True
        if opened.done():
            opened.result()._left.set()
        await running
