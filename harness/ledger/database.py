"""Durable transactions, off the event loop.

One thread owns the connection. Whatever is queued when it wakes shares one commit, so many callers
pay for one flush to disk, and none hears back before it.
"""

import asyncio
import queue
import sqlite3
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from harness.errors import LedgerError
from harness.ledger import schema

P = ParamSpec("P")
T = TypeVar("T")
_Work = Callable[Concatenate[sqlite3.Connection, P], T]
_Waiter = asyncio.Future[Any] | Future[Any]
_Job = tuple[Callable[[sqlite3.Connection], object], _Waiter | None]

_LOCK_WAIT_SECONDS = 30


def _open(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    return db


def _connect(path: Path) -> sqlite3.Connection:
    db = _open(path)
    try:
        schema.readable_version(db)  # before anything is written
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "foreign_keys = ON"):
            db.execute(f"PRAGMA {pragma}")
        db.execute("BEGIN IMMEDIATE")
        schema.migrate(db)
        db.execute("COMMIT")
    except BaseException:
        db.close()
        raise
    return db


class _Promise(asyncio.Future[T]):
    """A write cannot be called back, so a task that waits for one is cancelled only once it is done."""

    def cancel(self, msg: object = None) -> bool:
        return False


class Database:
    def __init__(self, path: Path) -> None:
        self.linger = 0.0
        """Seconds that a write waits for others to share its commit."""
        self._db = _connect(path)
        self._reader = _open(path)
        self._reader.execute("PRAGMA query_only = ON")
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._deferred: deque[_Job] = deque()
        self._thread = threading.Thread(target=self._serve, name="ledger", daemon=True)
        self._thread.start()

    def transact(self, work: _Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
        """Queue `work(connection, ...)`. It takes effect whole or not at all."""
        done: _Promise[T] = _Promise()
        self._queue((lambda db: work(db, *args, **kwargs), done))
        return done

    def call(self, work: _Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """The same, for a caller with no event loop to keep free."""
        done: Future[T] = Future()
        self._queue((lambda db: work(db, *args, **kwargs), done))
        return done.result()

    def defer(self, work: _Work[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """For a write that may be lost. It goes first in the next commit, and nobody hears of it."""
        self._deferred.append((lambda db: work(db, *args, **kwargs), None))

    def read(self, work: _Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A quick look-up of what is committed. No writer can keep it waiting, so it needs no thread."""
        try:
            return work(self._reader, *args, **kwargs)
        except sqlite3.Error as error:
            raise LedgerError(f"the ledger cannot be read: {error}") from error

    def _queue(self, job: _Job) -> None:
        if not self._thread.is_alive():
            raise LedgerError("the ledger is closed")
        self._jobs.put(job)

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join()
        self._reader.close()
        self._db.close()

    def _serve(self) -> None:
        while True:
            batch = [self._jobs.get()]
            if self.linger:
                time.sleep(self.linger)
            batch += [self._jobs.get() for _ in range(self._jobs.qsize())]
            jobs = [*(self._deferred.popleft() for _ in range(len(self._deferred))), *filter(None, batch)]
            if jobs:
                _answer(zip((done for _, done in jobs), self._commit(jobs), strict=True))
            if None in batch:
                return

    def _commit(self, jobs: list[_Job]) -> list[object]:
        """Gives each job's result, or its error."""
        try:
            self._db.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:  # each would wait for the lock again, and as long
            return [_translate(error) for _ in jobs]
        try:
            with self._db:
                return [work(self._db) for work, _ in jobs]
        except Exception as error:
            if len(jobs) == 1:
                return [_translate(error)]
        return [self._commit([job])[0] for job in jobs]  # so that only the job at fault fails


def _answer(outcomes: Iterable[tuple[_Waiter | None, object]]) -> None:
    """An event loop is woken once, however many of its tasks wait."""
    by_loop = defaultdict[asyncio.AbstractEventLoop, list[tuple[_Waiter, object]]](list)
    for waiter, outcome in outcomes:
        if isinstance(waiter, _Promise):
            by_loop[waiter.get_loop()].append((waiter, outcome))
        elif waiter:
            _resolve([(waiter, outcome)])
    for loop, due in by_loop.items():
        with suppress(RuntimeError):  # it has closed
            loop.call_soon_threadsafe(_resolve, due)


def _resolve(due: list[tuple[_Waiter, object]]) -> None:
    for waiter, outcome in due:
        if isinstance(outcome, Exception):
            waiter.set_exception(outcome)
        else:
            waiter.set_result(outcome)


def _translate(error: Exception) -> Exception:
    if not isinstance(error, sqlite3.Error):
        return error
    translated = LedgerError(f"the ledger cannot be written: {error}")
    translated.__cause__ = error
    return translated
