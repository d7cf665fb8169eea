"""Runs, and the failed attempts within them."""

import json
import sqlite3
import time
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from harness.errors import ConfigError, Failure
from harness.ledger import accounts
from harness.ledger.accounts import RunMode

Kind = Literal["research", "delegate", "meter", "pair", "session"]
Status = Literal[
    "running", "completed", "budget_exhausted", "failed_closed", "awaiting_approval", "interrupted"
]


@dataclass(frozen=True)
class NewRun:
    kind: Kind
    task: str
    budget: int
    book: RunMode = "real"
    settings: dict[str, Any] = field(default_factory=dict)
    schedule_id: int | None = None
    resumes: str | None = None
    """The id of a run that stopped, to carry on in place of a new one."""


@dataclass(frozen=True)
class RunRow:
    id: str
    kind: Kind
    book: RunMode
    task: str
    """The task's folder, the route, or the program, by kind."""
    settings: dict[str, Any]
    status: Status
    stop_reason: str | None
    started_at: float
    ended_at: float | None
    schedule_id: int | None
    resumed_at: float | None
    seconds: float
    """How long it had worked when it last stopped."""

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        return cls(**{**row, "settings": json.loads(row["settings"])})


_DIED = "its process died; calls then in flight are charged as assumed"
# A run that failed before it had a baseline should not take the place of one with work in it.
_BEGUN = """kind = 'research'
    AND (status != 'failed_closed' OR EXISTS (SELECT 1 FROM candidates WHERE run_id = {0}.id))"""
_RESUMABLE = f"""status != 'completed' AND rowid = (SELECT max(rowid) FROM runs AS later
    WHERE later.task = runs.task AND later.book = runs.book AND {_BEGUN.format("later")})"""


def start(db: sqlite3.Connection, run_id: str, new_run: NewRun) -> None:
    if db.execute("SELECT 1 FROM schedules WHERE id = ? AND removed", (new_run.schedule_id,)).fetchone():
        raise ConfigError(
            "its schedule has been removed; harness resume --budget carries a run on without one"
        )
    if new_run.resumes:
        finish_dead(db, run_id)
    db.execute(
        """INSERT INTO runs (id, kind, book, task, settings, status, started_at, schedule_id)
           VALUES (:id, :kind, :book, :task, :settings, 'running', :now, :schedule_id)
           ON CONFLICT (id) DO UPDATE SET settings = :settings, status = 'running', stop_reason = NULL,
                                          ended_at = NULL, resumed_at = :now, schedule_id = :schedule_id""",
        {**vars(new_run), "id": run_id, "settings": json.dumps(new_run.settings), "now": time.time()},
    )
    accounts.set_cap(db, accounts.run_cap_id(run_id), "the run's cap", new_run.budget)


def finish(db: sqlite3.Connection, run_id: str, status: Status, reason: str, at: float | None = None) -> None:
    accounts.assume_open_holds(db, run_id)
    db.execute(
        """UPDATE runs SET status = :status, stop_reason = :reason, ended_at = :at,
                           seconds = seconds + max(:at - coalesce(resumed_at, started_at), 0)
           WHERE id = :id AND status = 'running'""",
        {"id": run_id, "status": status, "reason": reason, "at": at or time.time()},
    )


def finish_dead(db: sqlite3.Connection, run_id: str) -> None:
    """It is taken to have ended with its last sign of life."""
    query = """SELECT max(at) FROM (SELECT coalesce(resumed_at, started_at) AS at FROM runs WHERE id = :id
                   UNION ALL SELECT finished_at FROM steps WHERE run_id = :id
                   UNION ALL SELECT reserved_at FROM reservations WHERE run_id = :id)"""
    finish(db, run_id, "interrupted", _DIED, db.execute(query, {"id": run_id}).fetchone()[0])


def every(db: sqlite3.Connection) -> list[RunRow]:
    return _select(db, "1", limit=-1)


def running(db: sqlite3.Connection) -> list[RunRow]:
    return _select(db, "status = 'running'", limit=-1)


def died(db: sqlite3.Connection) -> list[RunRow]:
    return _select(db, "stop_reason = ?", _DIED, limit=-1)


def find(db: sqlite3.Connection, run_id: str | None) -> RunRow | None:
    """The run with that id, or with none given, the latest."""
    return next(iter(_select(db, "id = ?", run_id) if run_id else _select(db, "1")), None)


def latest_research(db: sqlite3.Connection, resumable: bool = False) -> RunRow | None:
    """With `resumable`, one that stopped early and that no later run of its task has followed."""
    if resumable:
        return next(iter(_select(db, _RESUMABLE)), None)
    return next(iter(_select(db, _BEGUN.format("runs")) or _select(db, "kind = 'research'")), None)


def unfinished_pairs(db: sqlite3.Connection, repository: str) -> list[RunRow]:
    """The latest first, of those that got as far as a step."""
    begun = "EXISTS (SELECT 1 FROM steps WHERE run_id = runs.id)"
    return _select(
        db, f"kind = 'pair' AND status != 'completed' AND task = ? AND {begun}", repository, limit=-1
    )


def latest_of_schedule(db: sqlite3.Connection, schedule_id: int) -> RunRow | None:
    return next(iter(_select(db, "schedule_id = ?", schedule_id)), None)


def _select(db: sqlite3.Connection, clause: str, *values: object, limit: int = 1) -> list[RunRow]:
    rows = db.execute(f"SELECT * FROM runs WHERE {clause} ORDER BY rowid DESC LIMIT {limit:d}", values)
    return [RunRow.from_row(row) for row in rows]


def record_failure(db: sqlite3.Connection, run_id: str, step: str, role: str, failure: Failure) -> None:
    db.execute(
        "INSERT INTO failures VALUES (NULL, :run, :step, :role, :link, :attempt, :kind, :detail, :now)",
        {**vars(failure), "run": run_id, "step": step, "role": role, "now": time.time()},
    )


def record_fallback(
    db: sqlite3.Connection, run_id: str, step: str, role: str, cause: Failure, to: str
) -> None:
    values = (run_id, step, role, cause.link, to, cause.kind, cause.detail, time.time())
    db.execute("INSERT INTO fallbacks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
