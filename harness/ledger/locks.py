"""File locks. The kernel drops one when its holder dies, so there is never a stale one to clear."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import LedgerError, TaskBusyError

_PATIENCE_SECONDS = 0.1


@contextmanager
def locked(path: Path, busy: str | None = None) -> Iterator[int]:
    """Gives its descriptor. It waits its turn, unless there is a `busy` message to raise instead."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("w")
    except OSError as error:
        raise LedgerError(f"the ledger cannot be written: {error}") from error
    with file:
        deadline = time.monotonic() + _PATIENCE_SECONDS  # long enough for `is_locked` to look
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy else 0))
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise TaskBusyError(busy) from None
                time.sleep(0.01)
        yield file.fileno()


def is_locked(path: Path) -> bool:
    try:
        with path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
