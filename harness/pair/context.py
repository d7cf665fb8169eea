"""What the workflows share: asking a role about some files, checking them, and keeping them."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from harness.adapters.messages import AgentOptions, Conversation
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.errors import ConfigError
from harness.events.stream import emit, heartbeat, warn
from harness.events.types import CheckFinished, PhaseStarted, RoleDecided
from harness.files import File, Files, changed_names
from harness.ledger.journal import StepKind
from harness.pair.briefs import bundle_of, choose_bundle, describe_early_failure
from harness.pair.checkout import UserCheckout
from harness.pair.checks import CheckResult, run_check
from harness.pair.request import PairRequest
from harness.routing.call import RoleAnswer
from harness.routing.dispatcher import Dispatcher
from harness.routing.table import RouteTable
from harness.runtime.context import RunContext
from harness.sandbox.scratch import scratch_folder
from harness.text import one_line
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost
from harness.workspace.snapshot import Snapshot
from harness.workspace.toolchain import Toolchain


class RepoSnapshot(BaseModel):
    """The repository as the command found it."""

    commit: str
    dirty: list[str]
    patch: str
    unseen: list[str]
    """Changed files that the patch does not show."""
    withheld: list[str] = []
    """Files that are left out of the copy."""


@dataclass
class PairContext:
    request: PairRequest
    tree: UserCheckout
    table: RouteTable
    contracts: Mapping[str, Contract[Any]]
    dispatcher: Dispatcher
    run: RunContext
    host: SandboxHost
    toolchain: Toolchain
    snapshot: Snapshot
    """The repository as it is now, which after a resume may differ from `files`."""
    start: RepoSnapshot
    files: Files
    cleanup: AsyncExitStack
    result: dict[str, Any]
    """Filled in as the work goes, so that a failure still shows how far it got."""
    last_answer: dict[str, RoleAnswer[Any]] = field(default_factory=dict)
    """Of each role."""
    _conversations: dict[str, Conversation] = field(default_factory=dict)

    @property
    def withheld(self) -> set[str]:
        """The files that no role may see or change."""
        return {*self.start.withheld, *self.snapshot.left_out}

    async def ask(
        self,
        role: str,
        step: str,
        text: str,
        files: Files | None = None,
        follow_up: str | None = None,
        validate: Callable[[Any, Collection[str]], object] | None = None,
    ) -> Any:
        """`validate` is given the envelope, and the files that its author could see."""
        files = self._without_secrets(self.files if files is None else files)
        self._begin(step)
        if role not in self._conversations:
            self._conversations[role] = Conversation(await self.cleanup.enter_async_context(scratch_folder()))
        changed = changed_names(self._without_secrets(self.files), files)
        shown = choose_bundle(files, text, [*changed, *self.start.dirty])
        brief = Brief(
            body=text,
            bundle=bundle_of(files, shown),
            files={name: [self.files[name].text or ""] for name in changed if name in self.files},
            measurements={
                f"check {number}": command for number, command in enumerate(self.request.checks, 1)
            },
            agent=AgentOptions(
                workspace=Copy(files, self.toolchain, self.tree.may_create),
                conversation=self._conversations[role],
                follow_up=follow_up,
            ),
            validate=(lambda said, has_tools: validate(said, files if has_tools else shown))
            if validate
            else None,
        )
        answer = await self.dispatcher.ask(self.contracts[role], brief, step)
        self.last_answer[role] = answer
        emit(RoleDecided(role=role, decision=answer.envelope.decision, detail=answer.envelope.why))
        return answer.envelope

    async def check(self, step: str, files: Files) -> list[CheckResult]:
        results = []
        in_place = {name: self.tree.root / name for name in self.snapshot.in_place}
        tools = self.toolchain
        tools = replace(
            tools, readable=[*tools.readable, *in_place.values()], links={**tools.links, **in_place}
        )
        copy = Copy(self._without_secrets(files), tools, older=self.snapshot.ignored)
        for number, command in enumerate(self.request.checks, 1):
            self._begin(name := f"{step}/check/{number}")
            work = partial(
                run_check,
                command,
                copy,
                self.snapshot.left_out,
                self.host,
                self.table,
                heartbeat,
            )
            results.append(
                found := await self.run.journal.step(StepKind.CHECK, name, command, CheckResult, work)
            )
            emit(
                CheckFinished(step=name, fault=found.fault, detail=(found.fault and found.output) or command)
            )
        return results

    async def check_before(self) -> list[CheckResult]:
        """One that cannot start is refused, unless it is a script, which the plan may yet write."""
        for found in (results := await self.check("before", self.files)):
            if found.did_not_start and not re.match(r"\S*/", found.command):
                raise ConfigError(f"the check cannot start: {one_line(found.output)}; see --no-sandbox")
            if found.fault:
                warn("a check fails already", detail=describe_early_failure(found))
        return results

    async def keep(self, name: str, files: Mapping[str, File]) -> str:
        """As the branch RUN-`name` in the ledger. Gives the diff from the start."""
        repository = self.run.ledger.repository
        commit = await repository.commit(f"{self.run.id}-{name}", self.start.commit, files, name, whole=True)
        return await asyncio.to_thread(repository.diff, self.start.commit, commit)

    def _without_secrets(self, files: Files) -> Files:
        """A resumed run's stored files may hold one that the rule of its day let through."""
        return {name: file for name, file in files.items() if name not in self.snapshot.left_out}

    def _begin(self, step: str) -> None:
        self.run.stop.check()
        emit(PhaseStarted(phase=step))
