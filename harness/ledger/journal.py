"""Named steps with stored results. A step that finished is replayed, never repeated."""

import sqlite3
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from pydantic import BaseModel
from pydantic_core import to_json

from harness.ledger.database import Database
from harness.text import digest

M = TypeVar("M", bound=BaseModel)


class StepKey(NamedTuple):
    run_id: str
    name: str
    input_hash: str


class UnreadReply(NamedTuple):
    """It was paid for, and its step has no result yet."""

    link: str
    reply: str


class Journal:
    def __init__(self, database: Database, run_id: str) -> None:
        self._database = database
        self._run_id = run_id

    async def step(self, name: str, inputs: object, shape: type[M], work: Callable[[], Awaitable[M]]) -> M:
        """The stored result of this name with these inputs, or else the result of `work`, once stored."""
        return await self.paid_step(name, inputs, shape, lambda *_: work())

    async def paid_step(
        self,
        name: str,
        inputs: object,
        shape: type[M],
        work: Callable[[StepKey, list[UnreadReply]], Awaitable[M]],
    ) -> M:
        """`work` is given the replies that it bought before a crash, and the key to keep new ones under."""
        key = StepKey(self._run_id, name, digest(to_json(inputs).decode()))
        if isinstance(stored := await self._database.transact(_recall, key), str):
            return shape.model_validate_json(stored)
        result = await work(key, stored)
        stored = await self._database.transact(_store, key, own := result.model_dump_json())
        return result if stored == own else shape.model_validate_json(stored)


def keep_reply(db: sqlite3.Connection, key: StepKey, reply: UnreadReply) -> None:
    db.execute("INSERT INTO unread_replies VALUES (?, ?, ?, ?, ?)", (*key, *reply))


def _recall(db: sqlite3.Connection, key: StepKey) -> str | list[UnreadReply]:
    query = "SELECT result FROM steps WHERE run_id = ? AND name = ? AND input_hash = ?"
    if row := db.execute(query, key).fetchone():
        return str(row[0])
    query = "SELECT link, reply FROM unread_replies WHERE run_id = ? AND step = ? AND input_hash = ?"
    return [UnreadReply(*row) for row in db.execute(f"{query} ORDER BY rowid", key)]


def _store(db: sqlite3.Connection, key: StepKey, result: str) -> str:
    """Where two lanes measured the same thing at once, the first result stands for both."""
    db.execute("INSERT OR IGNORE INTO steps VALUES (?, ?, ?, ?, ?)", (*key, result, time.time()))
    db.execute("DELETE FROM unread_replies WHERE run_id = ? AND step = ?", key[:2])
    return str(_recall(db, key))
