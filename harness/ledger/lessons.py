"""What the dissector has learnt of a task, kept from run to run."""

import json
import sqlite3
from collections.abc import Sequence

from harness.ledger.accounts import Book


def read(db: sqlite3.Connection, book: Book, task: str) -> list[str]:
    row = db.execute("SELECT texts FROM lessons WHERE book = ? AND task = ?", (book, task)).fetchone()
    return list(json.loads(row[0])) if row else []


def replace(db: sqlite3.Connection, book: Book, task: str, texts: Sequence[str]) -> None:
    db.execute("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?)", (book, task, json.dumps(texts)))
