"""The notes that the user has given a task's roles with `harness steer`."""

import sqlite3
import time
from dataclasses import dataclass

from harness.ledger.scope import Scope

MAX_NOTES = 5
MAX_CHARACTERS = 2000


@dataclass(frozen=True)
class Note:
    """One note, with the time for which it was in force."""

    task: str
    text: str
    given_at: float | None
    """None for a note from before format 5."""
    ended_at: float | None
    """When it was cleared, or later notes pushed it out. None while it is in force."""


def add(db: sqlite3.Connection, task: str, text: str) -> None:
    """Put a note in force. The oldest one ends if that makes more than `MAX_NOTES`."""
    now = time.time()
    db.execute("INSERT INTO notes (task, text, given_at) VALUES (?, ?, ?)", (task, text, now))
    query = """UPDATE notes SET ended_at = ? WHERE id IN (
                   SELECT id FROM notes WHERE task = ? AND ended_at IS NULL
                   ORDER BY id DESC LIMIT -1 OFFSET ?)"""
    db.execute(query, (now, task, MAX_NOTES))


def in_force(db: sqlite3.Connection, task: str) -> list[str]:
    """List the notes that a task's roles are given now, oldest first."""
    query = "SELECT text FROM notes WHERE task = ? AND ended_at IS NULL ORDER BY id"
    return [text for (text,) in db.execute(query, (task,))]


def clear(db: sqlite3.Connection, task: str) -> None:
    """End a task's notes. They stay on record, for the reports of the runs that had them."""
    db.execute("UPDATE notes SET ended_at = ? WHERE task = ? AND ended_at IS NULL", (time.time(), task))


def in_scope(db: sqlite3.Connection, scope: Scope) -> list[Note]:
    """List the notes that were in force at some time during a scope's runs, oldest first."""
    query = f"""SELECT task, text, given_at, ended_at FROM notes
                WHERE coalesce(ended_at >= :since, TRUE) AND EXISTS (
                    SELECT 1 FROM (SELECT id AS run_id, * FROM runs) AS run
                    WHERE {scope.condition("coalesce(run.ended_at, :since)")}
                        AND run.kind = 'research' AND run.task = notes.task
                        AND coalesce(notes.given_at <= run.ended_at, TRUE)
                        AND coalesce(notes.ended_at >= run.started_at, TRUE))
                ORDER BY id"""
    return [Note(*row) for row in db.execute(query, scope.parameters)]
