"""`PairContext`, through which every pair workflow asks roles, runs checks and stores files."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from harness.adapters.agent_options import AgentOptions, CliSession
from harness.agent.agent import Agent
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import Envelope
from harness.contracts.file_ranking import FileRanking, files_that_fit
from harness.errors import ConfigError
from harness.events.stream import emit, warn
from harness.events.types import CheckFinished, PhaseStarted, RoleDecided
from harness.files import Files, changed_names
from harness.ledger.journal import StepKind
from harness.pair import prompts
from harness.pair.check_comparison import describe_existing_failure
from harness.pair.checks import run_check
from harness.pair.request import PairRequest
from harness.pair.result import WorkflowResult
from harness.pair.start import StartingPoint
from harness.routing.answer import RoleAnswer
from harness.routing.table import RouteTable
from harness.runtime.context import RunContext
from harness.runtime.delivery import branch_name
from harness.sandbox.scratch import scratch_folder
from harness.text import one_line
from harness.workspace.check_result import CheckResult
from harness.workspace.copy import Copy
from harness.workspace.git import Git, is_ignored
from harness.workspace.host import SandboxHost
from harness.workspace.listing import is_litter
from harness.workspace.snapshot import Snapshot
from harness.workspace.toolchain import Toolchain

AnswerT = TypeVar("AnswerT", bound=Envelope)

_BUNDLE_BYTES = 200_000


@dataclass(frozen=True, kw_only=True)
class PairContext:
    """All that a pair workflow needs: the request, the repository's files, and the means to work on them."""

    run: RunContext
    request: PairRequest
    result: WorkflowResult
    """Filled in as the work goes, so that a failure still shows how far it got."""

    checkout: Path
    """The top of the user's own git working tree. Roles and checks get copies."""
    start: StartingPoint
    start_files: Files
    """The files as the run first found them."""
    snapshot: Snapshot
    """The repository as it is now, which after a resume may differ from `start_files`."""

    table: RouteTable
    contracts: Mapping[str, Contract[Any]]
    """The contract of each role that takes part. Each role has its own type of envelope."""
    agent: Agent
    host: SandboxHost
    toolchain: Toolchain
    cleanup: AsyncExitStack
    """Closed when the workflow ends."""
    _cli_sessions: dict[str, CliSession] = field(default_factory=dict)

    @property
    def round_numbers(self) -> range:
        """The rounds that a planner or an implementer may take, counted from 1."""
        return range(1, self.request.rounds + 1)

    def is_withheld(self, name: str) -> bool:
        """Whether a file exists that no role may see or change."""
        return name in self.start.withheld or name in self.snapshot.left_out

    def may_create(self, name: str) -> bool:
        """Whether a role may add this file: not if it is withheld, a cache, behind a link or ignored."""
        path = self.checkout / name
        if self.is_withheld(name) or any(map(is_litter, name.split("/"))) or path.resolve() != path:
            return False
        return not is_ignored(Git(self.checkout), name)

    async def ask(
        self,
        role: str,
        envelope_type: type[AnswerT],
        *,
        step: str,
        prompt: str,
        follow_up: str | None = None,
        files: Files | None = None,
        validate: Callable[[AnswerT, Collection[str]], object] | None = None,
    ) -> RoleAnswer[AnswerT]:
        """Ask a role about `files`, which by default are the files as the run found them.

        An agent that still has its earlier conversation gets `follow_up` in place of `prompt`. `validate` is
        given the envelope and the names of the files that its author could see, and may raise
        `MalformedError`.
        """
        contract: Contract[AnswerT] = self.contracts[role]
        assert contract.envelope is envelope_type
        self._begin_step(step)
        files = self._without_secrets(self.start_files if files is None else files)
        changed = changed_names(self._without_secrets(self.start_files), files)
        ranking = await asyncio.to_thread(FileRanking, files, "\n".join([prompt, *self.request.checks]))
        ranked = ranking.order(files, edited=[*changed, *self.start.dirty])
        bundled = files_that_fit(files, ranked, _BUNDLE_BYTES)

        def validate_answer(envelope: AnswerT, has_tools: bool) -> None:
            if validate:
                validate(envelope, files if has_tools else bundled)

        brief = Brief(
            body=prompt,
            bundle=prompts.bundle(files, ranked, shown=bundled),
            overview=prompts.overview(ranked),
            # A diff shows the old lines of a changed file, so evidence may quote them.
            files={name: [self.start_files[name].text or ""] for name in changed if name in self.start_files},
            measurements={f"check {n}": command for n, command in enumerate(self.request.checks, 1)},
            agent=AgentOptions(
                workspace=Copy(files, self.toolchain, cache(self.may_create)),
                cli_session=await self._cli_session_of(role),
                follow_up=follow_up,
            ),
            validate=validate_answer,
        )
        answer = await self.agent.ask(contract, brief, step)
        emit(RoleDecided(role=role, decision=answer.envelope.decision, detail=answer.envelope.why))
        return answer

    async def run_checks(self, step: str, files: Files) -> list[CheckResult]:
        """Run each of the user's checks on a fresh copy of `files`. A resume reuses the stored results."""
        copy = self._copy_for_checks(files)
        results = []
        for number, command in enumerate(self.request.checks, 1):
            name = f"{step}/check/{number}"
            self._begin_step(name)
            work = partial(
                run_check, command, copy, left_out=self.snapshot.left_out, host=self.host, table=self.table
            )
            result = await self.run.journal.step(StepKind.CHECK, name, command, CheckResult, work)
            detail = result.output if result.fault and result.output else command
            emit(CheckFinished(step=name, fault=result.fault, detail=detail))
            results.append(result)
        return results

    async def run_checks_before_change(self) -> list[CheckResult]:
        """Run the checks on the files as the run found them, and warn of each that fails.

        A check that cannot start is refused, unless it is a path to a script, which the plan may yet write.
        """
        results = await self.run_checks("before", self.start_files)
        for result in results:
            is_script = re.match(r"\S*/", result.command)
            if result.did_not_start and not is_script:
                raise ConfigError(f"the check cannot start: {one_line(result.output)}; see --no-sandbox")
            if result.fault:
                warn("a check fails already", detail=describe_existing_failure(result))
        return results

    async def save_version(self, version: str, files: Files) -> str:
        """Store `files` in the ledger, for `harness apply` to find. Returns their diff from the start."""
        repository = self.run.ledger.repository
        branch = branch_name(self.run.id, version)
        commit = await repository.commit(branch, self.start.commit, files, version, whole=True)
        return await asyncio.to_thread(repository.diff, self.start.commit, commit)

    async def _cli_session_of(self, role: str) -> CliSession:
        if role not in self._cli_sessions:
            folder = await self.cleanup.enter_async_context(scratch_folder())
            self._cli_sessions[role] = CliSession(folder)
        return self._cli_sessions[role]

    def _copy_for_checks(self, files: Files) -> Copy:
        """A copy that also has what no role gets: the ignored files, and links to those too large to copy."""
        large_files = {name: self.checkout / name for name in self.snapshot.in_place}
        toolchain = replace(
            self.toolchain,
            readable=[*self.toolchain.readable, *large_files.values()],
            links={**self.toolchain.links, **large_files},
        )
        return Copy(self._without_secrets(files), toolchain, older=self.snapshot.ignored)

    def _without_secrets(self, files: Files) -> Files:
        """Drop the files that count as secret now. A resumed run may have stored one under an older rule."""
        return {name: file for name, file in files.items() if name not in self.snapshot.left_out}

    def _begin_step(self, step: str) -> None:
        self.run.stop.check()
        emit(PhaseStarted(phase=step))
