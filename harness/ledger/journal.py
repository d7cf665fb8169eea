"""Named steps with stored results. A step that finished is replayed, never repeated."""

import sqlite3
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from pydantic import BaseModel
from pydantic_core import to_json

from harness.ledger.database import Database
from harness.text import digest

M = TypeVar("M", bound=BaseModel)


class Journal:
    def __init__(self, database: Database, run_id: str) -> None:
        self._database = database
        self._run_id = run_id

    async def step(self, name: str, inputs: object, shape: type[M], work: Callable[[], Awaitable[M]]) -> M:
        """The stored result of this name with these inputs, or else the result of `work`, once stored."""
        key = (self._run_id, name, digest(to_json(inputs).decode()))
        if (stored := await self._database.transact(_recall, key)) is not None:
            return shape.model_validate_json(stored)
        result = await work()
        await self._database.transact(_store, key, result.model_dump_json())
        return result


def _recall(db: sqlite3.Connection, key: tuple[str, str, str]) -> str | None:
    row = db.execute(
        "SELECT result FROM steps WHERE run_id = ? AND name = ? AND input_hash = ?", key
    ).fetchone()
    return row[0] if row else None


def _store(db: sqlite3.Connection, key: tuple[str, str, str], result: str) -> None:
    db.execute("INSERT INTO steps VALUES (?, ?, ?, ?, ?)", (*key, result, time.time()))
