"""Running a CLI once, in the sandbox, until it has answered, stalled or run out of time."""

import asyncio
import os
import shutil
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from harness.adapters.clis.base import Cli, CliCommand, CliInvocation, CliOutput, GatewayAddress
from harness.adapters.clis.evaluate_command import MAX_EVALUATIONS, with_evaluate_command
from harness.adapters.clis.folders import HOME_FOLDER, TEMPORARY_FOLDER, scratch_for, write_into_home
from harness.adapters.clis.transcript import DID_NOT_EXIT, Transcript
from harness.adapters.clis.workspace import AgentWorkspace, WorkspaceBuilder
from harness.adapters.links import CliProvider, Link
from harness.adapters.messages import ModelReply, ModelRequest
from harness.aio import uninterrupted
from harness.errors import NotSetUpError, UnavailableError
from harness.files import File
from harness.sandbox.execution import Execution, Finished, ForwardedPort, Limits
from harness.sandbox.readable_paths import files_of_program, network_settings, search_path
from harness.sandbox.sandbox import NO_SANDBOX
from harness.sandbox.scratch import scratch_folder
from harness.templates import render
from harness.text import clean_text, one_line
from harness.workspace.changes import IgnoredChanges
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost

_MEMORY_MB = 8192
_OUTPUT_MB = 64
_DISK_MB = 4096
_VERSION_TIMEOUT_SECONDS = 120
_MAX_VERSION_LENGTH = 60
_MAX_FAILURE_LENGTH = 400

_Network = ForwardedPort | Literal["open"]


@dataclass(frozen=True, kw_only=True)
class CliResult:
    """How one call of a CLI ended."""

    output: CliOutput
    failure: str | None = None
    """Why the call failed. None if it ended well, with some text."""
    changes: Mapping[str, File | None] | None = None
    """What the agent did to its copy, if that is its proposal."""
    not_taken: IgnoredChanges = field(default_factory=dict)

    def as_reply(self, *, model: str | None, effort_ignored: bool) -> ModelReply:
        return ModelReply(
            self.output.text,
            model=model,
            changes=self.changes,
            not_taken=self.not_taken,
            effort_ignored=effort_ignored,
        )


class CliRunner:
    """Runs one provider's CLI in the sandbox, with a home folder of its own."""

    def __init__(self, cli: Cli, provider: CliProvider, host: SandboxHost) -> None:
        self._cli = cli
        self._provider = provider
        self._host = host

    def find_program(self) -> Path:
        """The real path of the CLI's program. Raises `NotSetUpError` if it is not installed."""
        path = shutil.which(self._provider.command)
        if not path:
            raise NotSetUpError(f"{self._provider.command} is not installed: {self._cli.install_advice}")
        return Path(path).resolve()

    async def version(self) -> str:
        """Ask the CLI for its version inside the sandbox, which also shows that it can start there."""
        async with scratch_folder() as scratch:
            home = scratch / HOME_FOLDER
            home.mkdir()
            # Forward a port as a real call does, but with nothing behind it.
            with socket.socket() as unused:
                unused.bind(("127.0.0.1", 0))
                process = await self._execute(
                    CliCommand(arguments=["--version"]),
                    scratch=scratch,
                    workspace=AgentWorkspace(folder=home),
                    limits=_limits(_VERSION_TIMEOUT_SECONDS, disk_mb=_DISK_MB),
                    network=ForwardedPort(unused.getsockname()[1], socket.socket.close),
                )
        if process.fault:
            raise UnavailableError(
                f"in the sandbox, --version {process.fault}: {_output_tail(process)}; "
                f"if it needs files from elsewhere, list them as read under [providers.{self._provider.name}]"
            )
        return one_line(process.stdout, _MAX_VERSION_LENGTH) or "unknown"

    async def run(self, link: Link, request: ModelRequest, transcript: Transcript) -> CliResult:
        """Make one call, and collect its output in `transcript`."""
        sandbox = await self._host.working_sandbox()
        session = request.agent.cli_session
        # Read these first, since opening the scratch folder clears the session's id.
        session_id = request.agent.session_on(link)
        prompt = request.prompt_for(link)
        is_contained = sandbox is not NO_SANDBOX and transcript.server is not None
        evaluate = request.agent.evaluate if is_contained else None
        has_shell = is_contained and (request.mode == "write" or evaluate is not None)
        if request.agent.update_history and request.mode != "web":
            await request.agent.update_history()
        async with AsyncExitStack() as stack:
            scratch = await stack.enter_async_context(scratch_for(session, keep_home=bool(session_id)))
            home = scratch / HOME_FOLDER
            home.mkdir(exist_ok=True)
            builder = WorkspaceBuilder(
                request=request,
                scratch=scratch,
                host=self._host,
                sandbox=sandbox,
                has_shell=has_shell,
                hidden_names=self._cli.project_settings,
            )
            workspace = await uninterrupted(asyncio.to_thread(builder.build))
            if evaluate:
                folder = await stack.enter_async_context(scratch_folder())
                serving = with_evaluate_command(workspace, folder, evaluate, transcript)
                workspace = await stack.enter_async_context(serving)
            invocation = CliInvocation(
                link=link,
                system=_system_prompt(request, workspace, has_shell=has_shell),
                prompt=prompt,
                schema=request.schema,
                mode=request.mode,
                max_output_tokens=request.max_output_tokens,
                home=home,
                working_folder=workspace.folder,
                temporary_folder=scratch / TEMPORARY_FOLDER,
                gateway=self._gateway_address(transcript),
                is_contained=is_contained,
                has_shell=has_shell,
                history=workspace.history,
                keeps_session=session is not None,
                session_id=session_id,
            )
            return await self._invoke(invocation, request, workspace, transcript)

    def _gateway_address(self, transcript: Transcript) -> GatewayAddress | None:
        server = transcript.server
        if server is None:
            return None
        return GatewayAddress(url=server.url_of(str(self._provider.upstream)), token=server.gateway.token)

    async def _invoke(
        self,
        invocation: CliInvocation,
        request: ModelRequest,
        workspace: AgentWorkspace,
        transcript: Transcript,
    ) -> CliResult:
        """Run the CLI in a prepared workspace, and read its answer and its changes."""
        server = transcript.server
        in_users_folder = workspace.folder == request.agent.workspace
        try:
            if transcript.login:
                transcript.login.copy_into(invocation.home)
            process = await self._execute(
                self._cli.build_command(invocation),
                scratch=invocation.home.parent,
                workspace=workspace,
                limits=_limits(request.timeout_seconds, disk_mb=None if in_users_folder else _DISK_MB),
                network=ForwardedPort(server.port, server.listen) if server else "open",
                transcript=transcript,
            )
        finally:
            transcript.finish()
            ledger_folder = self._host.private[-1]
            not_taken = await uninterrupted(asyncio.to_thread(workspace.finish, ledger_folder))

        output = self._cli.read_output(transcript.events)
        if failure := _describe_failure(output, process):
            return CliResult(output=output, failure=transcript.redact(failure.encode()).decode())
        if session := request.agent.cli_session:
            session.link = invocation.link
            session.id = self._cli.read_session_id(transcript.events)
        changes = None
        if _proposes_changes(request) and workspace.copy:
            reading = asyncio.to_thread(workspace.copy.changes_in, workspace.folder)
            changes, not_taken = await uninterrupted(reading)
        return CliResult(output=output, changes=changes, not_taken=not_taken)

    async def _execute(
        self,
        command: CliCommand,
        *,
        scratch: Path,
        workspace: AgentWorkspace,
        limits: Limits,
        network: _Network,
        transcript: Transcript | None = None,
    ) -> Finished:
        """Write the command's files, and run it in the sandbox to its end."""
        program = self.find_program()
        home = scratch / HOME_FOLDER
        write_into_home(home, {name: clean_text(text).encode() for name, text in command.files.items()})
        temporary = scratch / TEMPORARY_FOLDER
        temporary.mkdir()
        readable = self._readable_paths(program, workspace, network)
        login = transcript.login if transcript else None
        environment = {
            "LANG": "C.UTF-8",
            **workspace.environment,
            **(login.environment if login else {}),
            **command.environment,
            "PATH": _path_variable(workspace, readable),
            "HOME": str(home),
            "TMPDIR": str(temporary),
            "TZ": "UTC",
        }
        execution = Execution(
            command=[str(program), *command.arguments],
            folder=workspace.folder,
            environment=environment,
            readable=list(dict.fromkeys(readable)),
            writable=[home, temporary, *workspace.writable],
            limits=limits,
            network=network,
            masked=workspace.masked,
            stdin=clean_text(command.stdin).encode(),
            watch=transcript.feed if transcript else None,
        )
        sandbox = await self._host.working_sandbox()
        return await sandbox.run(execution)

    def _readable_paths(self, program: Path, workspace: AgentWorkspace, network: _Network) -> list[Path]:
        cli_files = self._host.without_private([*files_of_program(program), *self._provider.read])
        readable = [*self._host.software, *cli_files, *workspace.readable]
        if network == "open":
            readable += network_settings()
        return readable


def _proposes_changes(request: ModelRequest) -> bool:
    """Whether the agent edits a throwaway copy, whose changes are then its proposal."""
    return isinstance(request.agent.workspace, Copy) and request.mode == "write"


def _system_prompt(request: ModelRequest, workspace: AgentWorkspace, *, has_shell: bool) -> str:
    """The role's system prompt, followed by what the agent's tools may do."""
    return render(
        "adapters.clis",
        "system.j2",
        system=request.system,
        mode=request.mode,
        proposes_changes=_proposes_changes(request),
        has_shell=has_shell,
        history=workspace.history,
        has_before="HARNESS_BEFORE" in workspace.environment,
        evaluations=workspace.commands and MAX_EVALUATIONS,
    )


def _limits(timeout_seconds: float, *, disk_mb: int | None) -> Limits:
    return Limits(
        timeout_seconds=timeout_seconds, memory_mb=_MEMORY_MB, output_mb=_OUTPUT_MB, disk_mb=disk_mb
    )


def _path_variable(workspace: AgentWorkspace, readable: Sequence[Path]) -> str:
    """The CLI's PATH: our commands and the workspace's own tools first, and the folder of our Python last."""
    workspace_tools = workspace.environment.get("PATH", "").partition(os.pathsep)[0]
    folders = [search_path(workspace_tools, readable), os.path.dirname(sys.executable)]
    if workspace.commands:
        folders.insert(0, str(workspace.commands))
    return os.pathsep.join(folders)


def _describe_failure(output: CliOutput, process: Finished) -> str | None:
    """Say why a call failed, or return None if it succeeded.

    Success needs both a clean exit and an answer, since a CLI can give either without the other.
    """
    if output.error:
        return one_line(output.error, _MAX_FAILURE_LENGTH)
    if process.fault and process.fault != DID_NOT_EXIT:
        problem = process.fault
    elif not output.text.strip():
        problem = "gave no answer"
    else:
        return None
    return f"it {problem}: {_output_tail(process)}".removesuffix(": ")


def _output_tail(process: Finished) -> str:
    """The end of what the CLI printed, on one line and without its JSON events."""
    plain_lines = [line for line in process.stdout.splitlines() if not line.startswith("{")]
    text = "\n".join([process.stderr, *plain_lines]).strip()
    return one_line(text[-_MAX_FAILURE_LENGTH:], _MAX_FAILURE_LENGTH)
