"""Runs, and the failed attempts within them."""

import json
import sqlite3
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.errors import Failure
from harness.ledger import accounts
from harness.ledger.accounts import Book

Kind = Literal["research", "delegate", "meter"]
Status = Literal["running", "completed", "budget_exhausted", "failed_closed", "interrupted"]


@dataclass(frozen=True)
class Opening:
    kind: Kind
    task: str
    budget: int
    book: Book = "real"
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    id: str
    kind: Kind
    book: Book
    task: str
    """The task's folder, the route, or the program, by kind."""
    settings: dict[str, Any]
    status: Status
    stop_reason: str | None
    started_at: float
    ended_at: float | None


def start(db: sqlite3.Connection, run_id: str, opening: Opening) -> None:
    db.execute(
        "INSERT INTO runs VALUES (?, ?, ?, ?, ?, 'running', NULL, ?, NULL)",
        (run_id, opening.kind, opening.book, opening.task, json.dumps(opening.settings), time.time()),
    )
    accounts.open_cap(db, accounts.run_cap_id(run_id), opening.budget)


def finish(db: sqlite3.Connection, run_id: str, status: Status, reason: str) -> None:
    accounts.assume_open_holds(db, run_id)
    db.execute(
        "UPDATE runs SET status = ?, stop_reason = ?, ended_at = ? WHERE id = ? AND status = 'running'",
        (status, reason, time.time(), run_id),
    )


def unfinished(db: sqlite3.Connection) -> list[str]:
    return [run_id for (run_id,) in db.execute("SELECT id FROM runs WHERE status = 'running'")]


def find(db: sqlite3.Connection, run_id: str | None) -> Run | None:
    """The run with that id, or with none given, the latest."""
    if run_id is None:
        row = db.execute("SELECT * FROM runs ORDER BY rowid DESC LIMIT 1").fetchone()
    else:
        row = db.execute("SELECT * FROM runs WHERE id = ?", (run_id,)).fetchone()
    return Run(**{**row, "settings": json.loads(row["settings"])}) if row else None


def record_failure(db: sqlite3.Connection, run_id: str, step: str, role: str, failure: Failure) -> None:
    db.execute(
        "INSERT INTO failures VALUES (NULL, :run, :step, :role, :link, :attempt, :kind, :detail, :now)",
        {**vars(failure), "run": run_id, "step": step, "role": role, "now": time.time()},
    )
