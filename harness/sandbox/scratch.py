"""Folders that untrusted code has written in, however deep or locked it left them."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path

from harness.aio import uninterrupted

_PREFIX = "harness-scratch-"
_UNCLAIMED_SECONDS = 60


@cache
def scratch_root() -> Path:
    return Path(tempfile.gettempdir()).resolve()


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=scratch_root()))
    with _claimed(folder):
        try:
            yield folder
        finally:
            await uninterrupted(asyncio.to_thread(remove, folder))


def remove_abandoned() -> None:
    """A killed process leaves its folders behind, with hidden files or a login in them."""
    for folder in scratch_root().glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = folder.lstat()
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > _UNCLAIMED_SECONDS:
                with _claimed(folder):
                    remove(folder)


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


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


def remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        return
    except (OSError, RecursionError):
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True, env={"PATH": os.defpath})
