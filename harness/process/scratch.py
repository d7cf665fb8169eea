"""Folders that untrusted code has written in, however deep or locked it left them."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from harness.waiting import uninterrupted


@cache
def scratch_root() -> Path:
    return Path(tempfile.gettempdir()).resolve()


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="harness-", dir=scratch_root()))
    try:
        yield folder
    finally:
        await uninterrupted(asyncio.to_thread(_remove, folder))


def entries_under(folders: Iterable[Path]) -> Iterator[os.DirEntry[str]]:
    """Follows no link, and raises OSError where a folder cannot be listed."""
    pending = [str(folder) for folder in folders]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    yield entry
        except (FileNotFoundError, NotADirectoryError):  # its owner is still at work
            continue


def _remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True, env={"PATH": os.defpath})
