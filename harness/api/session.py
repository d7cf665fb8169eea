"""Sessions, in which a Python program asks roles any number of questions under one budget."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import Any

from harness.api.session_run import SessionCalls, SessionRun
from harness.api.table import Table, unwrap_table
from harness.config import suggest
from harness.contracts.brief import Brief, as_data
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import Prose
from harness.errors import ConfigError, InterruptError
from harness.paths import folders_named, ledger_folder
from harness.routing.answer import RoleAnswer
from harness.routing.policies import load_contracts
from harness.routing.table import RouteTable
from harness.spend.money import as_usd, budget_from
from harness.text import clean_text
from harness.times import check_wait
from harness.workspace.secret_files import why_secret


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A role's answer to `Session.ask`."""

    text: str
    """The reply. For a role that decides, it is the envelope as JSON, and for an image it is base64."""
    envelope: dict[str, Any] | None
    """The reply, validated against the role's contract. None for a role that answers in prose."""
    link: str
    """The `provider:model` that answered."""
    model: str | None
    """The provider's own name for the model that answered, if it gave one."""
    step: str
    """The `step` that this answer's requests have in `read_calls`."""


class Session:
    """One run in the ledger, with one cap. Only `open_session` makes one."""

    def __init__(
        self, table: RouteTable, contracts: Mapping[str, Contract[Any]], calls: SessionCalls
    ) -> None:
        self._table = table
        self._contracts = contracts
        self._calls = calls
        self._call_numbers = count(1)

    @property
    def run_id(self) -> str:
        return self._calls.run_id

    @property
    def spent_usd(self) -> Decimal:
        return as_usd(self._calls.bill.spent)

    @property
    def unmetered_calls(self) -> int:
        """How many calls `spent_usd` leaves out, since their cost is unknown."""
        return self._calls.bill.unmetered_calls

    async def ask(self, role: str, prompt: str, *, files: Mapping[str, str] | None = None) -> Answer:
        """Ask a role, going down its chain until a link gives a valid answer.

        `files` are texts to show the role, by name. Several calls may run at once. A call that you cancel
        still finishes, so that its cost is known.
        """
        if self._calls.is_closed:
            raise InterruptError("the session has ended")
        contract = self._contract_for(role)
        brief = self._build_brief(prompt, files or {})
        step = f"call/{next(self._call_numbers)}"
        return _public_answer(await self._calls.ask(contract, brief, step), step)

    def _contract_for(self, role: str) -> Contract[Any]:
        contract = self._contracts.get(role)
        if contract is None:
            raise ConfigError(f"{self._table.source} has no route {role!r}; {suggest(role, self._contracts)}")
        if contract.envelope is Prose and contract.policy.mode == "write":
            raise ConfigError(f"{role} writes files, and a session has no folder: use harness delegate")
        return contract

    def _build_brief(self, prompt: str, files: Mapping[str, str]) -> Brief:
        """Put the files before the prompt. Raises `ConfigError` if either holds a secret."""
        _check_arguments(prompt, files)
        data_blocks = [as_data(f"file {name}", text) for name, text in files.items()]
        body = clean_text("\n".join([*data_blocks, prompt]))
        if variable := self._table.key_in(body.encode()):
            raise ConfigError(f"the prompt or a file holds the value of {variable}, so it was not sent")
        for name, text in files.items():
            if reason := why_secret(name, clean_text(text).encode()):
                raise ConfigError(f"{name} {reason}, so it was not sent")
        return Brief(body=body, files={name: [text] for name, text in files.items()})


def _check_arguments(prompt: str, files: Mapping[str, str]) -> None:
    """Check the types too, since the user's program may have no type checker."""
    if not isinstance(files, Mapping) or not all(
        isinstance(text, str) for text in (prompt, *files, *files.values())
    ):
        raise ConfigError('the prompt must be text, and files a mapping such as {"a.py": "its text"}')
    if not prompt.strip():
        raise ConfigError("the prompt is empty")


def _public_answer(answer: RoleAnswer[Any], step: str) -> Answer:
    if isinstance(answer.envelope, Prose):
        text = answer.envelope.text
        envelope = None
    else:
        text = answer.envelope.model_dump_json()
        envelope = answer.envelope.model_dump()
    return Answer(text=text, envelope=envelope, link=str(answer.link), model=answer.model, step=step)


@asynccontextmanager
async def open_session(
    table: Table,
    *,
    budget: Decimal | float | str,
    wait: float = 0,
    ledger: str | os.PathLike[str] | None = None,
) -> AsyncIterator[Session]:
    """Open a session that may spend up to `budget` US dollars.

    `wait` is how many minutes a role may be without a working link before `ask` raises.
    When the block ends, the calls in flight finish and the run's report is written.
    """
    routes = unwrap_table(table)
    folder = ledger_folder(ledger)
    contracts = load_contracts(routes, folders_named("agents"))
    run = SessionRun(routes, folder, budget_from(budget), check_wait(wait))
    try:
        calls = await run.wait_until_open()
        try:
            yield Session(routes, contracts, calls)
        except BaseException as error:
            calls.stop_because_of(error)
            raise
    finally:
        await run.close()
