"""Named steps with stored results. A step that finished is replayed, never repeated."""

import sqlite3
import time
from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import NamedTuple, TypeVar

from pydantic import BaseModel
from pydantic_core import to_json

from harness.ledger.database import Database
from harness.text import digest

M = TypeVar("M", bound=BaseModel)


class StepKind(StrEnum):
    """What a step's stored result is. The values are stored in the ledger."""

    ANSWER = "answer"
    """A role's answer."""
    ASSIGNMENT = "assignment"
    """The choice of role and parent for a candidate."""
    MEASUREMENT = "measurement"
    DUPLICATE_CHECK = "duplicate_check"
    JUDGED_SCORE = "judged_score"
    """The score that the judges were asked about."""
    SNAPSHOT = "snapshot"
    """A repository as a pair command found it."""
    CHECK = "check"
    """The result of one of the user's check commands."""


class StepKey(NamedTuple):
    run_id: str
    name: str
    input_hash: str


class PaidReply(NamedTuple):
    """It was paid for, and its step has no result yet."""

    link: str
    reply: str


class Journal:
    def __init__(self, database: Database, run_id: str) -> None:
        self._database = database
        self._run_id = run_id

    async def step(
        self,
        kind: StepKind,
        name: str,
        inputs: object,
        shape: type[M],
        work: Callable[[], Awaitable[M]],
        is_final: Callable[[M], bool] = lambda _: True,
    ) -> M:
        """The stored result of this name with these inputs, or else the result of `work`, once stored.

        A stored result that is not final, such as a crash, is worked out again.
        """
        key = self._key(name, inputs)
        if (stored := self._database.read(_result, key)) is not None:
            if is_final(result := shape.model_validate_json(stored)):
                return result
            await self._database.transact(_forget, key)
        own = (result := await work()).model_dump_json()
        stored = await self._database.transact(_store, key, kind, own)
        return result if stored == own else shape.model_validate_json(stored)

    async def forget_under(self, name: str) -> None:
        """Drop the results of the steps below `name`, which must have cost nothing."""
        await self._database.transact(_forget_under, self._run_id, name)

    async def paid_step(
        self,
        name: str,
        inputs: object,
        shape: type[M],
        work: Callable[[StepKey, list[PaidReply]], Awaitable[M]],
    ) -> M:
        """`work` is given the replies that it bought before a crash, and the key to keep new ones under."""
        key = self._key(name, inputs)
        # The replies first: the commit that deletes them also stores the result.
        bought = self._database.read(_unread_replies, key)
        if (stored := self._database.read(_result, key)) is not None:
            return shape.model_validate_json(stored)
        result = await work(key, bought)
        # The reply is on disk with its cost, and gives this result again if the write is lost.
        self._database.defer(_store, key, StepKind.ANSWER, result.model_dump_json())
        return result

    def _key(self, name: str, inputs: object) -> StepKey:
        return StepKey(self._run_id, name, digest(to_json(inputs).decode()))


def keep_reply(db: sqlite3.Connection, key: StepKey, reply: PaidReply) -> None:
    db.execute("INSERT INTO unread_replies VALUES (?, ?, ?, ?, ?)", (*key, *reply))


def _result(db: sqlite3.Connection, key: StepKey) -> str | None:
    query = "SELECT result FROM steps WHERE run_id = ? AND name = ? AND input_hash = ?"
    return str(row[0]) if (row := db.execute(query, key).fetchone()) else None


def _forget(db: sqlite3.Connection, key: StepKey) -> None:
    db.execute("DELETE FROM steps WHERE run_id = ? AND name = ? AND input_hash = ?", key)


def _forget_under(db: sqlite3.Connection, run_id: str, name: str) -> None:
    query = "DELETE FROM steps WHERE run_id = ? AND name > ? || '/' AND name < ? || '0'"
    db.execute(query, (run_id, name, name))


def _unread_replies(db: sqlite3.Connection, key: StepKey) -> list[PaidReply]:
    query = """SELECT link, reply FROM unread_replies WHERE run_id = ? AND step = ? AND input_hash = ?
               ORDER BY rowid"""
    return [PaidReply(*row) for row in db.execute(query, key)]


def _store(db: sqlite3.Connection, key: StepKey, kind: StepKind, result: str) -> str:
    """Where two lanes measured the same thing at once, the first result stands for both."""
    inserted = db.execute(
        """INSERT OR IGNORE INTO steps (run_id, name, input_hash, kind, result, finished_at)
           VALUES (?, ?, ?, ?, ?, ?)""",
        (*key, kind, result, time.time()),
    )
    db.execute("DELETE FROM unread_replies WHERE run_id = ? AND step = ?", key[:2])
    return result if inserted.rowcount else str(_result(db, key))
