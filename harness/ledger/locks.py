"""File locks. The kernel drops a lock when its holder dies, so there is never a stale one to clear."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harness.errors import LedgerError, TaskBusyError

_GRACE_SECONDS = 0.1
_RETRY_SECONDS = 0.01


@contextmanager
def locked(path: Path, busy: str | None = None) -> Iterator[int]:
    """Hold the lock at `path` for the length of a block, and yield its file descriptor.

    If the lock is taken, wait for it. With a `busy` message, raise that as a `TaskBusyError` instead.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("w")
    except OSError as error:
        raise LedgerError(f"the ledger cannot be written: {error}") from error
    with file:
        if not busy:
            fcntl.flock(file, fcntl.LOCK_EX)
        elif not _try_lock(file):
            raise TaskBusyError(busy)
        yield file.fileno()


def _try_lock(file: IO[str]) -> bool:
    """Try to take a lock, and retry briefly, since `is_locked` takes the lock for a moment to test it."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if time.monotonic() > deadline:
                return False
            time.sleep(_RETRY_SECONDS)


def is_locked(path: Path) -> bool:
    """Say whether some process holds the lock at `path`."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
