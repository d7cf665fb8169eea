"""The `evaluate` command, by which an agent CLI has its copy evaluated from inside the sandbox.

It is a shell script that leaves a request in one folder, and waits for our reply in another, which is
read-only. The agent is still running and is not trusted, so none of its files is opened through a link.
"""

import asyncio
import os
import re
import shlex
import stat
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness.adapters.agent_options import Evaluate
from harness.adapters.clis.transcript import Transcript
from harness.adapters.clis.workspace import AgentWorkspace
from harness.errors import HarnessError
from harness.files import File, write_files
from harness.templates import render
from harness.text import clean_text, clip
from harness.workspace.changes import FileChanges

MAX_EVALUATIONS = 10
_MAX_REQUEST_BYTES = 100_000
_MAX_FILE_BYTES = 20_000_000
_MAX_REPLY_CHARACTERS = 10_000
_POLL_SECONDS = 0.2
_REQUEST_NAME = re.compile(r"\w{1,40}\.request")


class _EvaluationServer:
    """Answers one call's requests, one at a time."""

    def __init__(
        self, folder: Path, workspace: AgentWorkspace, evaluate: Evaluate, transcript: Transcript
    ) -> None:
        self.requests = folder / "requests"
        self.replies = folder / "replies"
        self._workspace = workspace
        self._evaluate = evaluate
        self._transcript = transcript
        self._left = MAX_EVALUATIONS

    async def serve(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(OSError):  # the agent has spoiled its own requests
                for name in sorted(filter(_REQUEST_NAME.fullmatch, os.listdir(self.requests))):
                    with self._transcript.waiting_for_us():
                        text = await self._answer(name)
                    draft = self.replies / "draft"
                    draft.write_text(clean_text(clip(text, _MAX_REPLY_CHARACTERS)) + "\n", encoding="utf-8")
                    draft.replace(self.replies / name)

    async def _answer(self, name: str) -> str:
        try:
            request = _read_without_links(self.requests, name, _MAX_REQUEST_BYTES)
        finally:
            (self.requests / name).unlink()
        cases = clean_text(request).split("\0")[:-1]
        if len(request) > _MAX_REQUEST_BYTES:
            return f"Nothing was run: give at most {_MAX_REQUEST_BYTES:,} bytes of cases."
        if not self._left:
            return f"Nothing was run: you have used all {MAX_EVALUATIONS} of your evaluations."
        self._left -= 1
        try:
            evaluation = await self._evaluate(await asyncio.to_thread(self._read_changes), cases)
        except (HarnessError, OSError) as error:
            # If this stops the run, the candidate's own measurement will meet it too.
            return f"The copy could not be evaluated ({type(error).__name__})."
        measurements = (f"{name}: {value}" for name, value in evaluation.measurements.items())
        return "\n".join([evaluation.text.rstrip(), *measurements, f"Evaluations left: {self._left}"])

    def _read_changes(self) -> FileChanges:
        folder = self._workspace.folder
        if not (self._workspace.copy and folder in self._workspace.writable):
            return {}
        changes, _ = self._workspace.copy.changes_in(folder)
        # That reader is for an agent that has ended, so only its names are taken.
        return {
            path: file and replace(file, content=_read_without_links(folder, path, _MAX_FILE_BYTES))
            for path, file in changes.items()
        }


@asynccontextmanager
async def with_evaluate_command(
    workspace: AgentWorkspace, folder: Path, evaluate: Evaluate, transcript: Transcript
) -> AsyncIterator[AgentWorkspace]:
    """Give the workspace with the command added, and answer it within the block. `folder` must be empty."""
    server = _EvaluationServer(folder, workspace, evaluate, transcript)
    server.requests.mkdir()
    server.replies.mkdir()
    script = render(
        "adapters.clis",
        "evaluate.sh.j2",
        requests=shlex.quote(str(server.requests)),
        replies=shlex.quote(str(server.replies)),
    )
    commands = folder / "bin"
    write_files(commands, {"evaluate": File(script.encode(), executable=True)})
    serving = asyncio.create_task(server.serve())
    try:
        yield replace(
            workspace,
            readable=[*workspace.readable, commands, server.replies],
            writable=[*workspace.writable, server.requests],
            commands=commands,
        )
    finally:
        serving.cancel()
        await asyncio.wait([serving])
        if not serving.cancelled():
            serving.result()


def _read_without_links(folder: Path, path: str, limit: int) -> bytes:
    """Read a plain file below `folder`, up to one byte past `limit`. Raises `OSError` for anything else."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        for part in path.split("/"):
            inner = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = inner
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(f"{path} is not a plain file")
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(limit + 1)
    finally:
        os.close(descriptor)
