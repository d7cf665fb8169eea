"""The lessons that the dissector role has drawn from a task's candidates, kept from run to run."""

import json
import sqlite3
from collections.abc import Sequence

from harness.ledger.accounts import RunMode


def read(db: sqlite3.Connection, book: RunMode, task: str) -> list[str]:
    """Return a task's current lessons."""
    row = db.execute("SELECT texts FROM lessons WHERE book = ? AND task = ?", (book, task)).fetchone()
    return list(json.loads(row[0])) if row else []


def replace(db: sqlite3.Connection, book: RunMode, task: str, texts: Sequence[str], said_at: float) -> None:
    """Replace a task's lessons, unless the stored ones are newer, as when an old run is resumed."""
    db.execute(
        """INSERT INTO lessons VALUES (?, ?, ?, ?) ON CONFLICT (book, task) DO UPDATE
           SET texts = excluded.texts, said_at = excluded.said_at WHERE excluded.said_at > said_at""",
        (book, task, json.dumps(texts), said_at),
    )
