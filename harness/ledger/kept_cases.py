"""The falsifiers' cases that a candidate has passed, kept for the task's later candidates."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from harness.ledger.accounts import RunMode

MAX_CASES = 20_000
MAX_BYTES = 2_000_000
MAX_BYTES_OF_ONE = 100_000

_OF_TASK = "book = :book AND task = :task"


class KeptCase(NamedTuple):
    """One case that a task keeps."""

    id: int
    """A case that was kept or offered again later has a higher one."""
    text: str
    is_generated: bool
    candidate_id: str
    """The candidate that it was last offered for."""
    scorer: str
    """The scorer that it is known to suit."""


def read(db: sqlite3.Connection, book: RunMode, task: str) -> list[KeptCase]:
    """List a task's kept cases: the written ones and then the generated ones, each the newest first."""
    query = f"""SELECT id, text, is_generated, candidate_id, scorer FROM kept_cases WHERE {_OF_TASK}
                ORDER BY is_generated, id DESC"""
    return [KeptCase(*row) for row in db.execute(query, {"book": book, "task": task})]


def add(
    db: sqlite3.Connection,
    book: RunMode,
    task: str,
    texts: Sequence[str],
    *,
    is_generated: bool,
    candidate_id: str,
    scorer: str,
) -> None:
    """Keep these cases. Past the bounds, the oldest generated cases go, and then the oldest written ones."""
    if is_generated:
        written = {case.text for case in read(db, book, task) if not case.is_generated}
        texts = [text for text in texts if text not in written]
    db.executemany(
        "INSERT OR REPLACE INTO kept_cases VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        [
            (book, task, text, is_generated, candidate_id, scorer)
            for text in reversed(texts)  # so that the first, which is often the best, goes last
            if len(text.encode()) <= MAX_BYTES_OF_ONE
        ],
    )
    query = f"""DELETE FROM kept_cases WHERE id IN (
                    SELECT id FROM (
                        SELECT id, count(*) OVER up_to_this AS cases,
                               sum(length(CAST(text AS BLOB))) OVER up_to_this AS bytes
                        FROM kept_cases WHERE {_OF_TASK} WINDOW up_to_this AS (ORDER BY is_generated, id DESC)
                    ) WHERE cases > :cases OR bytes > :bytes)"""
    db.execute(query, {"book": book, "task": task, "cases": MAX_CASES, "bytes": MAX_BYTES})


def remove(db: sqlite3.Connection, book: RunMode, task: str, texts: Sequence[str]) -> None:
    query = "DELETE FROM kept_cases WHERE book = ? AND task = ? AND text = ?"
    db.executemany(query, [(book, task, text) for text in texts])


def set_scorer(db: sqlite3.Connection, book: RunMode, task: str, scorer: str) -> None:
    """Note that all of a task's kept cases suit this scorer."""
    query = f"UPDATE kept_cases SET scorer = :scorer WHERE {_OF_TASK}"
    db.execute(query, {"book": book, "task": task, "scorer": scorer})
