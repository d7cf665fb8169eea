"""Running a CLI once, in the sandbox, until it has answered, stalled or run out of time."""

import asyncio
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from harness.adapters.clis.base import Cli, CliInvocation, CliOutput, GatewayAddress, Launch
from harness.adapters.clis.transcript import LINGERED, Transcript
from harness.adapters.clis.workplace import Workplace, prepare
from harness.adapters.links import CliProvider, Link
from harness.adapters.messages import Conversation, ModelReply, ModelRequest
from harness.aio import uninterrupted
from harness.errors import NotSetUpError, TransientError, UnavailableError
from harness.files import File, write_files
from harness.sandbox.child import Execution, Finished, ForwardedPort, Limits
from harness.sandbox.readable_paths import files_of_program, network_settings, search_path
from harness.sandbox.sandbox import NO_SANDBOX
from harness.sandbox.scratch import remove, scratch_folder
from harness.text import one_line
from harness.workspace.copy import Copy, IgnoredChanges
from harness.workspace.host import SandboxHost

_MEMORY_MB = 8192
_OUTPUT_MB = 64
_DISK_MB = 4096
_START_SECONDS = 120
_SHOWN_OUTPUT = 400

_BY_MODE = {
    "read": "You can read the files in the current folder. You cannot change them.",
    "write": "Make your changes with your tools, in the files of the current folder.",
    "web": "You can search the web.",
}
_ON_A_COPY = " What you leave there is your proposal, so give `edits` as an empty list."
_WITH_A_SHELL = " You can run commands, but there is no network."


@dataclass(frozen=True)
class CliResult:
    said: CliOutput
    failure: str | None
    """None if it ended well, with some text."""
    changes: Mapping[str, File | None] | None = None
    not_taken: IgnoredChanges = field(default_factory=dict)

    def as_reply(self, model: str | None, effort_ignored: bool) -> ModelReply:
        return ModelReply(
            self.said.text,
            model=model,
            changes=self.changes,
            not_taken=self.not_taken,
            effort_ignored=effort_ignored,
        )


class Runner:
    def __init__(self, cli: Cli, provider: CliProvider, host: SandboxHost) -> None:
        self._cli = cli
        self._provider = provider
        self._host = host

    def find_program(self) -> Path:
        if not (found := shutil.which(self._provider.command)):
            raise NotSetUpError(f"{self._provider.command} is not installed: {self._cli.install}")
        return Path(found).resolve()

    async def version(self) -> str:
        """Asked inside the sandbox, which shows that it can start there."""
        async with scratch_folder() as scratch:
            (home := scratch / "home").mkdir()
            limits = Limits(_START_SECONDS, _MEMORY_MB, _OUTPUT_MB, _DISK_MB)
            with socket.socket() as held:  # a door like a call's, with nothing behind it
                held.bind(("127.0.0.1", 0))
                door = ForwardedPort(held.getsockname()[1], socket.socket.close)
                done = await self._start(Launch(["--version"]), home, Workplace(home), limits, door, None)
        if done.fault:
            advice = (
                f"if it needs files from elsewhere, list them as read under [providers.{self._provider.name}]"
            )
            raise UnavailableError(f"in the sandbox, --version {done.fault}: {_last_words(done)}; {advice}")
        return one_line(done.stdout, 60) or "unknown"

    async def run(self, link: Link, query: ModelRequest, transcript: Transcript) -> CliResult:
        cli = self._cli
        served = transcript.served
        loan = transcript.loan
        sandbox = await self._host.working_sandbox()
        proposes = isinstance(query.agent.workspace, Copy) and query.mode == "write"
        talk = query.agent.conversation
        session = query.agent.session_on(link)
        prompt = query.prompt_for(link)
        async with _scratch_for(talk, keep_home=bool(session)) as scratch:
            (home := scratch / "home").mkdir(exist_ok=True)
            preparing = asyncio.to_thread(prepare, query, scratch, self._host, sandbox, cli.project_settings)
            place = await uninterrupted(preparing)
            endpoint = (
                GatewayAddress(served.url_of(str(self._provider.upstream)), served.gateway.token)
                if served
                else None
            )
            contained = sandbox is not NO_SANDBOX and served is not None
            tools = _BY_MODE[query.mode] + (_ON_A_COPY if proposes else "")
            tools += _WITH_A_SHELL if contained and query.mode == "write" else ""
            order = CliInvocation(
                link=link,
                system=f"{query.system}\n\n# Your tools\n\n{tools}",
                prompt=prompt,
                schema=query.schema,
                mode=query.mode,
                max_output_tokens=query.max_output_tokens,
                home=home,
                folder=place.folder,
                temporary=_temporary_beside(home),
                endpoint=endpoint,
                contained=contained,
                keeps_session=bool(talk),
                session=session,
            )
            disk = None if place.folder == query.agent.workspace else _DISK_MB
            limits = Limits(query.timeout_seconds, _MEMORY_MB, _OUTPUT_MB, disk)
            network: ForwardedPort | Literal["open"] = (
                ForwardedPort(served.port, served.listen) if served else "open"
            )
            try:
                if loan:
                    loan.lay_in(home)
                done = await self._start(cli.launch(order), home, place, limits, network, transcript)
            finally:
                transcript.hear(b"\n")
                not_taken = await uninterrupted(asyncio.to_thread(place.finish, self._host.private[-1]))
            said = cli.read(transcript.events)
            if failure := _failure(said, done):
                return CliResult(said, loan.scrub(failure.encode()).decode() if loan else failure)
            if talk:
                talk.link = link
                talk.session = cli.session_in(transcript.events)
            if not (proposes and place.copy):
                return CliResult(said, None, not_taken=not_taken)
            reading = asyncio.to_thread(place.copy.changes_in, place.folder)
            return CliResult(said, None, *await uninterrupted(reading))

    async def _start(
        self,
        launch: Launch,
        home: Path,
        place: Workplace,
        limits: Limits,
        network: ForwardedPort | Literal["open"],
        transcript: Transcript | None,
    ) -> Finished:
        program = self.find_program()
        host = self._host
        for name in launch.files:  # the last turn may have left a link there
            if (home / name).resolve() != home / name:
                raise TransientError(f"it left a link at {name}")
        write_files(home, {name: File(text.encode(errors="replace")) for name, text in launch.files.items()})
        (temporary := _temporary_beside(home)).mkdir()
        software = [*host.software, *host.without_private([*files_of_program(program), *self._provider.read])]
        readable: Sequence[Path] = [
            *software,
            *place.readable,
            *(network_settings() if network == "open" else ()),
        ]
        first = place.environment.get("PATH", "").partition(os.pathsep)[0]
        environment = {
            "LANG": "C.UTF-8",
            **place.environment,
            **(transcript.loan.environment if transcript and transcript.loan else {}),
            **launch.environment,
            "PATH": search_path(first, readable) + os.pathsep + os.path.dirname(sys.executable),
            "HOME": str(home),
            "TMPDIR": str(temporary),
            "TZ": "UTC",
        }
        job = Execution(
            [str(program), *launch.arguments],
            place.folder,
            environment,
            list(dict.fromkeys(readable)),
            [home, temporary, *place.writable],
            limits,
            network,
            place.masked,
            launch.stdin.encode(errors="replace"),
            transcript.hear if transcript else None,
        )
        return await (await host.working_sandbox()).run(job)


@asynccontextmanager
async def _scratch_for(talk: Conversation | None, keep_home: bool) -> AsyncIterator[Path]:
    """A CLI finds its session in its home, and by the path that it works in."""
    if talk is None:
        async with scratch_folder() as scratch:
            yield scratch
        return
    talk.session = None  # so that if this turn fails, the next is briefed afresh
    for name in ("work", "tmp", *(() if keep_home else ("home",))):
        await uninterrupted(asyncio.to_thread(remove, talk.folder / name))
    yield talk.folder


def _temporary_beside(home: Path) -> Path:
    return home.with_name("tmp")


def _failure(said: CliOutput, done: Finished) -> str | None:
    """Exit 0 proves nothing, and neither does an answer from a CLI that then failed."""
    if said.error:
        return one_line(said.error, _SHOWN_OUTPUT)
    if done.fault and done.fault != LINGERED:
        return f"it {done.fault}: {_last_words(done)}".removesuffix(": ")
    return None if said.text.strip() else f"it gave no answer: {_last_words(done)}".removesuffix(": ")


def _last_words(done: Finished) -> str:
    plain = [line for line in done.stdout.splitlines() if not line.startswith("{")]
    return one_line("\n".join([done.stderr, *plain]).strip()[-_SHOWN_OUTPUT:], _SHOWN_OUTPUT)
