"""The notes that the user has left for a task's engineer with `harness steer`."""

import sqlite3

MAX_NOTES = 5
MAX_CHARACTERS = 2000


def add(db: sqlite3.Connection, task: str, text: str) -> None:
    db.execute("INSERT INTO notes VALUES (NULL, ?, ?)", (task, text))


def latest(db: sqlite3.Connection, task: str) -> list[str]:
    """List a task's latest `MAX_NOTES` notes, oldest first."""
    query = "SELECT text FROM notes WHERE task = ? ORDER BY id DESC LIMIT ?"
    newest_first = db.execute(query, (task, MAX_NOTES)).fetchall()
    return [text for (text,) in reversed(newest_first)]


def clear(db: sqlite3.Connection, task: str) -> None:
    db.execute("DELETE FROM notes WHERE task = ?", (task,))
