"""The ledger's database, with durable transactions that run off the event loop.

One writer thread owns the connection. All the jobs that are queued when it wakes share one commit, so many
callers pay for one flush to disk. No caller gets its result before that flush.
"""

import asyncio
import queue
import sqlite3
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from harness.errors import LedgerError
from harness.ledger import schema

P = ParamSpec("P")
T = TypeVar("T")
_Work = Callable[Concatenate[sqlite3.Connection, P], T]
_AnyFuture = asyncio.Future[Any] | Future[Any]

_LOCK_WAIT_SECONDS = 30
_WRITER_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "foreign_keys = ON")


class _WriteJob(NamedTuple):
    work: Callable[[sqlite3.Connection], object]
    future: _AnyFuture | None
    """Where its result goes. None if nobody waits for it."""


class _UncancellableFuture(asyncio.Future[T]):
    """A future that delays its task's cancellation until it is done, since a write cannot be called back."""

    def cancel(self, msg: object = None) -> bool:
        return False


class Database:
    """Runs queries and transactions. Each is a function whose first argument is the connection."""

    def __init__(self, path: Path) -> None:
        self.linger = 0.0
        """Seconds that a write waits for others to share its commit."""
        self._writer = _connect_writer(path)
        self._reader = _connect(path)
        self._reader.execute("PRAGMA query_only = ON")
        self._jobs: queue.SimpleQueue[_WriteJob | None] = queue.SimpleQueue()
        """None tells the writer thread to end."""
        self._deferred: deque[_WriteJob] = deque()
        self._thread = threading.Thread(target=self._write_until_closed, name="ledger", daemon=True)
        self._thread.start()

    def transact(self, work: _Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
        """Queue `work(connection, ...)` as a transaction, which takes effect whole or not at all."""
        future: _UncancellableFuture[T] = _UncancellableFuture()
        self._enqueue(_WriteJob(lambda db: work(db, *args, **kwargs), future))
        return future

    def call(self, work: _Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a transaction and block until it is committed. For callers with no event loop to keep free."""
        future: Future[T] = Future()
        self._enqueue(_WriteJob(lambda db: work(db, *args, **kwargs), future))
        return future.result()

    def defer(self, work: _Work[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Queue a write that may be lost. It goes first in the next commit, and reports no result."""
        self._deferred.append(_WriteJob(lambda db: work(db, *args, **kwargs), None))

    def read(self, work: _Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a quick query on what is committed. No writer can keep it waiting, so it needs no thread."""
        try:
            return work(self._reader, *args, **kwargs)
        except sqlite3.Error as error:
            raise LedgerError(f"the ledger cannot be read: {error}") from error

    def close(self) -> None:
        """Commit all that is queued or deferred, and close the connections."""
        self._jobs.put(None)
        self._thread.join()
        self._reader.close()
        self._writer.close()

    def _enqueue(self, job: _WriteJob) -> None:
        if not self._thread.is_alive():
            raise LedgerError("the ledger is closed")
        self._jobs.put(job)

    def _write_until_closed(self) -> None:
        while True:
            batch = self._wait_for_batch()
            jobs = [self._deferred.popleft() for _ in range(len(self._deferred))]
            jobs.extend(job for job in batch if job is not None)
            if jobs:
                _deliver(jobs, self._commit(jobs))
            if None in batch:
                return

    def _wait_for_batch(self) -> list[_WriteJob | None]:
        batch = [self._jobs.get()]
        if self.linger:
            time.sleep(self.linger)
        batch.extend(self._jobs.get() for _ in range(self._jobs.qsize()))
        return batch

    def _commit(self, jobs: Sequence[_WriteJob]) -> list[object]:
        """Run jobs in one transaction. Returns each job's result, or the exception that it raised."""
        try:
            self._writer.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            # Tried one by one, each job would wait as long for the lock again.
            return [_as_ledger_error(error) for _ in jobs]
        try:
            with self._writer:
                return [job.work(self._writer) for job in jobs]
        except Exception as error:
            if len(jobs) == 1:
                return [_as_ledger_error(error)]
        # The batch was rolled back. Each job now runs alone, so that only the one at fault fails.
        return [self._commit([job])[0] for job in jobs]


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    return db


def _connect_writer(path: Path) -> sqlite3.Connection:
    """Open the connection for writing, and bring the database's format up to date."""
    db = _connect(path)
    try:
        schema.readable_version(db)  # a newer format must be refused before anything is written
        for pragma in _WRITER_PRAGMAS:
            db.execute(f"PRAGMA {pragma}")
        db.execute("BEGIN IMMEDIATE")
        schema.migrate(db)
        db.execute("COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def _deliver(jobs: Sequence[_WriteJob], outcomes: Sequence[object]) -> None:
    """Give each job's outcome to its caller. An event loop is woken once, however many of its tasks wait."""
    by_loop = defaultdict[asyncio.AbstractEventLoop, list[tuple[_AnyFuture, object]]](list)
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(job.future, _UncancellableFuture):
            by_loop[job.future.get_loop()].append((job.future, outcome))
        elif job.future is not None:
            _resolve([(job.future, outcome)])
    for loop, finished in by_loop.items():
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(_resolve, finished)


def _resolve(finished: Sequence[tuple[_AnyFuture, object]]) -> None:
    for future, outcome in finished:
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)


def _as_ledger_error(error: Exception) -> Exception:
    """Wrap an error from SQLite as a `LedgerError`. Any other error is returned as it is."""
    if not isinstance(error, sqlite3.Error):
        return error
    wrapped = LedgerError(f"the ledger cannot be written: {error}")
    wrapped.__cause__ = error
    return wrapped
