"""Durable transactions, off the event loop.

One thread owns the connection. Whatever is queued when it wakes shares one commit, so many callers
pay for one flush to disk, and none hears back before it.
"""

import asyncio
import queue
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from harness.errors import LedgerError
from harness.ledger import schema
from harness.waiting import uninterrupted

P = ParamSpec("P")
T = TypeVar("T")
_Job = tuple[Callable[[sqlite3.Connection], Any], Future[Any]]

_LOCK_WAIT_SECONDS = 30


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        db.row_factory = sqlite3.Row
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


class Database:
    def __init__(self, path: Path) -> None:
        self._db = _connect(path)
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="ledger", daemon=True)
        self._thread.start()

    def submit(
        self, work: Callable[Concatenate[sqlite3.Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Queue `work(connection, ...)`. It takes effect whole or not at all."""
        done: Future[T] = Future()
        self._jobs.put((lambda db: work(db, *args, **kwargs), done))
        return done

    async def transact(
        self, work: Callable[Concatenate[sqlite3.Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await uninterrupted(asyncio.wrap_future(self.submit(work, *args, **kwargs)))

    def call(
        self, work: Callable[Concatenate[sqlite3.Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """For a caller with no event loop to keep free."""
        return self.submit(work, *args, **kwargs).result()

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join()
        self._db.close()

    def _serve(self) -> None:
        while True:
            batch = [self._jobs.get()]
            while not self._jobs.empty():
                batch.append(self._jobs.get())
            if jobs := [job for job in batch if job and job[1].set_running_or_notify_cancel()]:
                self._commit(jobs)
            if None in batch:
                return

    def _commit(self, jobs: list[_Job]) -> None:
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                results = [work(self._db) for work, _ in jobs]
        except Exception as error:
            if len(jobs) == 1:
                jobs[0][1].set_exception(_translate(error))
                return
            for job in jobs:  # one at a time, so that only the job at fault fails
                self._commit([job])
        else:
            for (_, done), result in zip(jobs, results, strict=True):
                done.set_result(result)


def _translate(error: Exception) -> Exception:
    if not isinstance(error, sqlite3.Error):
        return error
    translated = LedgerError(f"the ledger cannot be written: {error}")
    translated.__cause__ = error
    return translated
