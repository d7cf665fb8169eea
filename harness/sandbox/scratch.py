"""Creating, walking and removing the temporary folders in which untrusted code writes.

Such code may leave a folder nested too deep for Python, or with no permissions. It is removed all the same.
"""

import asyncio
import fcntl
import os
import shutil
import subprocess
import tempfile
import time
import weakref
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path

from harness.aio import uninterrupted

_PREFIX = "harness-scratch-"
# A newer folder may be one that its owner has not locked yet.
_ABANDONED_AFTER_SECONDS = 60


@cache
def scratch_root() -> Path:
    """The folder that holds all scratch folders."""
    return Path(tempfile.gettempdir()).resolve()


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    """Create an empty folder, locked while it is in use, and remove it afterwards."""
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=scratch_root()))
    with _locked(folder):
        try:
            yield folder
        finally:
            await uninterrupted(asyncio.to_thread(remove, folder))


class LastingScratch:
    """A locked scratch folder that lasts until it is closed or forgotten, or the process ends."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=scratch_root()))
        cleanup = ExitStack()
        cleanup.enter_context(_locked(self.folder))
        cleanup.callback(remove, self.folder)
        self.close = weakref.finalize(self, cleanup.close)


def remove_abandoned() -> None:
    """Remove the scratch folders that killed processes left behind. They may hold hidden files or a login."""
    for folder in scratch_root().glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = folder.lstat()
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS:
                with _locked(folder):
                    remove(folder)


def entries_under(folders: Iterable[Path]) -> Iterator[os.DirEntry[str]]:
    """Yield every entry under these folders, following no link. Raises OSError if one cannot be listed."""
    pending = [str(folder) for folder in folders]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    yield entry
        except (FileNotFoundError, NotADirectoryError):  # a running command has changed it
            continue


def remove(folder: Path) -> None:
    """Remove a folder and all that it holds, whatever its depth and permissions."""
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        return
    except (OSError, RecursionError):
        environment = {"PATH": os.defpath}
        subprocess.run(["chmod", "-R", "u+rwx", folder], capture_output=True, env=environment)
        subprocess.run(["rm", "-rf", folder], capture_output=True, env=environment)


async def empty_folders(folders: Iterable[Path]) -> None:
    """Replace each folder by a new, empty one."""
    for folder in folders:
        await uninterrupted(asyncio.to_thread(remove, folder))
        folder.mkdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold a lock on the folder. Raises OSError at once if another process has it."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
