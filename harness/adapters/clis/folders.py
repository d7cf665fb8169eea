"""The scratch folder of one call of a CLI, and the folders in it."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from harness.adapters.agent_options import CliSession
from harness.aio import uninterrupted
from harness.errors import TransientError
from harness.files import File, write_files
from harness.sandbox.scratch import remove, scratch_folder

HOME_FOLDER = "home"
TEMPORARY_FOLDER = "tmp"
WORK_FOLDER = "work"
"""The working folder, unless that is the user's own."""
BEFORE_FOLDER = "before"
"""Holds `$HARNESS_BEFORE`."""


@asynccontextmanager
async def scratch_for(session: CliSession | None, *, keep_home: bool) -> AsyncIterator[Path]:
    """Give a call its scratch folder: a new one, or else the session's, cleared of the last call.

    A session keeps one folder because a CLI looks it up in its home, by the path that it works in.
    """
    if session is None:
        async with scratch_folder() as scratch:
            yield scratch
        return
    session.id = None  # so that if this call fails, the next is briefed afresh
    stale = [WORK_FOLDER, BEFORE_FOLDER, TEMPORARY_FOLDER]
    if not keep_home:
        stale.append(HOME_FOLDER)
    for name in stale:
        await uninterrupted(asyncio.to_thread(remove, session.folder / name))
    yield session.folder


def write_into_home(home: Path, files: Mapping[str, bytes]) -> None:
    """Write files into a CLI's home folder, but not through a link that its session's last call left."""
    for name in files:
        if (home / name).resolve() != home / name:
            raise TransientError(f"it left a link at {name}")
    write_files(home, {name: File(content) for name, content in files.items()})
