"""Waits: the times in which a role had no working link, and the run waited for one."""

import sqlite3
import time
from dataclasses import dataclass

from harness.events.types import WaitOutcome
from harness.ledger.scope import Scope


@dataclass(frozen=True, kw_only=True)
class Wait:
    """A row of the `waits` table. Its times are Unix times."""

    run_id: str
    role: str
    cause: str
    """The latest fault of each link."""
    started_at: float
    gives_up_at: float
    ended_at: float | None
    outcome: WaitOutcome | None
    """None while it lasts."""


def begin(db: sqlite3.Connection, run_id: str, *, role: str, cause: str, since: float, until: float) -> int:
    """Record the start of a wait, and return its id."""
    query = "INSERT INTO waits (run_id, role, cause, started_at, gives_up_at) VALUES (?, ?, ?, ?, ?)"
    return db.execute(query, (run_id, role, cause, since, until)).lastrowid or 0


def update(db: sqlite3.Connection, wait_id: int, *, cause: str, until: float) -> None:
    """Record what the latest trial found. The limit moves too, if the machine has been asleep."""
    db.execute("UPDATE waits SET cause = ?, gives_up_at = ? WHERE id = ?", (cause, until, wait_id))


def end(db: sqlite3.Connection, wait_id: int, outcome: WaitOutcome) -> None:
    db.execute("UPDATE waits SET ended_at = ?, outcome = ? WHERE id = ?", (time.time(), outcome, wait_id))


def in_scope(db: sqlite3.Connection, scope: Scope) -> list[Wait]:
    """List the waits in a scope, oldest first."""
    query = f"""SELECT run_id, role, cause, started_at, gives_up_at, ended_at, outcome FROM waits
                WHERE {scope.condition("started_at")} ORDER BY id"""
    return [Wait(**row) for row in db.execute(query, scope.parameters)]
