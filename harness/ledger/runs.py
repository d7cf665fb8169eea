"""Runs, and the failed attempts and fallbacks within them."""

import json
import sqlite3
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from harness.errors import ConfigError, Failure
from harness.ledger import accounts
from harness.ledger.accounts import RunMode
from harness.ledger.steps import StoredModel

Kind = Literal["research", "delegate", "meter", "pair", "session", "doctor"]
Status = Literal[
    "running", "completed", "budget_exhausted", "failed_closed", "awaiting_approval", "interrupted"
]
DIED = "its process died"


@dataclass(frozen=True)
class NewRun:
    """What the ledger needs in order to start or resume a run."""

    kind: Kind
    task: str
    budget: int
    book: RunMode = "real"
    settings: dict[str, Any] = field(default_factory=dict)
    schedule_id: int | None = None
    resumes: str | None = None
    """The id of a stopped run to resume, in place of starting a new one."""


class ReportedSettings(StoredModel):
    """The settings of a run that reports read. Each is None for a kind of run that does not have it."""

    direction: str | None = None
    """Whether the task is to maximize or minimize its score."""
    engineers: list[str] = ["engineer"]
    """The names of a research run's engineers."""
    sandbox: str | None = None
    cluster: str | None = None
    format: str | None = None
    """The tool that the task was written for."""
    self_reported: bool = False
    width: int = 0
    target: float | None = None


@dataclass(frozen=True)
class RunRow:
    """A row of the `runs` table."""

    id: str
    kind: Kind
    book: RunMode
    task: str
    """What the run works on: a task's folder, a route, a program or a repository, depending on its kind."""
    settings: dict[str, Any]
    status: Status
    stop_reason: str | None
    started_at: float
    ended_at: float | None
    schedule_id: int | None
    resumed_at: float | None
    seconds: float
    """How long the run had worked when it last stopped."""

    @classmethod
    def from_row(cls, row: sqlite3.Row | dict[str, Any]) -> Self:
        return cls(**{**row, "settings": json.loads(row["settings"])})

    def is_at(self, folder: Path) -> bool:
        """Whether its task holds the folder, or lies in it."""
        return folder.is_relative_to(self.task) or folder in Path(self.task).parents

    @property
    def has_died(self) -> bool:
        """Whether it ended because its process died."""
        return (self.stop_reason or "").startswith(DIED)

    @property
    def seconds_worked(self) -> float:
        """How long it has worked, up to now if it is running."""
        if self.status != "running":
            return self.seconds
        return self.seconds + max(time.time() - (self.resumed_at or self.started_at), 0)

    @property
    def reported_settings(self) -> ReportedSettings:
        return ReportedSettings.model_validate(self.settings)


class Fallback(NamedTuple):
    """One link's answering in place of another that failed."""

    from_link: str
    to_link: str
    detail: str
    fell_at: float


_DEATH_REASON = f"{DIED}; calls then in flight are charged as assumed"
# A run that failed before it had a baseline should not take the place of one with work in it.
_IS_BEGUN_RESEARCH = """kind = 'research'
    AND (status != 'failed_closed' OR EXISTS (SELECT 1 FROM candidates WHERE run_id = {table}.id))"""
_IS_RESUMABLE = f"""status != 'completed' AND rowid = (SELECT max(rowid) FROM runs AS later
    WHERE later.task = runs.task AND later.book = runs.book AND {_IS_BEGUN_RESEARCH.format(table="later")})"""


def start(db: sqlite3.Connection, run_id: str, new_run: NewRun) -> None:
    """Record a new or resumed run as running, and set its cap."""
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
    """Record how a run ended, and charge the worst case for any request that it left in flight."""
    accounts.assume_open_holds(db, run_id)
    db.execute(
        """UPDATE waits SET ended_at = max(started_at, ?), outcome = 'stopped'
           WHERE run_id = ? AND outcome IS NULL""",
        (at or time.time(), run_id),
    )
    db.execute(
        """UPDATE runs SET status = :status, stop_reason = :reason, ended_at = :at,
                           seconds = seconds + max(:at - coalesce(resumed_at, started_at), 0)
           WHERE id = :id AND status = 'running'""",
        {"id": run_id, "status": status, "reason": reason, "at": at or time.time()},
    )


def finish_dead(db: sqlite3.Connection, run_id: str) -> None:
    """Finish a run whose process died. It is taken to have ended at its last recorded activity."""
    query = """SELECT max(at) FROM (SELECT coalesce(resumed_at, started_at) AS at FROM runs WHERE id = :id
                   UNION ALL SELECT finished_at FROM steps WHERE run_id = :id
                   UNION ALL SELECT reserved_at FROM reservations WHERE run_id = :id)"""
    [last_active_at] = db.execute(query, {"id": run_id}).fetchone()
    finish(db, run_id, "interrupted", _DEATH_REASON, at=last_active_at)


def every(db: sqlite3.Connection) -> list[RunRow]:
    """List all runs, the latest first."""
    return _select(db, "TRUE")


def searches(db: sqlite3.Connection) -> list[RunRow]:
    """List the research runs, the latest first."""
    return _select(db, "kind = 'research'")


def count_by(db: sqlite3.Connection, column: Literal["kind", "book"]) -> dict[str, int]:
    """Count all runs by their value in one column."""
    return dict(db.execute(f"SELECT {column}, count(*) FROM runs GROUP BY 1").fetchall())


def running(db: sqlite3.Connection) -> list[RunRow]:
    """List the runs that are recorded as running, the latest first."""
    return _select(db, "status = 'running'")


def died(db: sqlite3.Connection) -> list[RunRow]:
    """List the runs that ended because their process died, the latest first."""
    return _select(db, "stop_reason = ?", _DEATH_REASON)


def find(db: sqlite3.Connection, run_id: str | None) -> RunRow | None:
    """Find the run with this id. With no id, return the latest run."""
    if run_id:
        return _select_latest(db, "id = ?", run_id)
    return _select_latest(db, "TRUE")


def latest_research(db: sqlite3.Connection, resumable: bool = False) -> RunRow | None:
    """Return the latest research run.

    With `resumable`, consider only a run that stopped early and that is the last of its task.
    """
    if resumable:
        return _select_latest(db, _IS_RESUMABLE)
    begun = _select_latest(db, _IS_BEGUN_RESEARCH.format(table="runs"))
    return begun or _select_latest(db, "kind = 'research'")


def unfinished_pairs(db: sqlite3.Connection, repository: str) -> list[RunRow]:
    """List a repository's pair runs that finished a step but did not complete, the latest first."""
    condition = """kind = 'pair' AND status != 'completed' AND task = ?
                   AND EXISTS (SELECT 1 FROM steps WHERE run_id = runs.id)"""
    return _select(db, condition, repository)


def latest_of_schedule(db: sqlite3.Connection, schedule_id: int) -> RunRow | None:
    return _select_latest(db, "schedule_id = ?", schedule_id)


def _select(db: sqlite3.Connection, condition: str, *values: object) -> list[RunRow]:
    rows = db.execute(f"SELECT * FROM runs WHERE {condition} ORDER BY rowid DESC", values)
    return [RunRow.from_row(row) for row in rows]


def _select_latest(db: sqlite3.Connection, condition: str, *values: object) -> RunRow | None:
    rows = db.execute(f"SELECT * FROM runs WHERE {condition} ORDER BY rowid DESC LIMIT 1", values).fetchall()
    return RunRow.from_row(rows[0]) if rows else None


def record_failure(db: sqlite3.Connection, run_id: str, step: str, role: str, failure: Failure) -> None:
    """Record that a link failed or was skipped."""
    db.execute(
        "INSERT INTO failures VALUES (NULL, :run, :step, :role, :link, :attempt, :kind, :detail, :now)",
        {**vars(failure), "run": run_id, "step": step, "role": role, "now": time.time()},
    )


def record_fallback(
    db: sqlite3.Connection, run_id: str, step: str, role: str, cause: Failure, to: str
) -> None:
    """Record that the link `to` answered in place of the link that failed."""
    db.execute(
        "INSERT INTO fallbacks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (run_id, step, role, cause.link, to, cause.kind, cause.detail, time.time()),
    )


def fallbacks_of(db: sqlite3.Connection, run_id: str, step: str) -> list[Fallback]:
    query = "SELECT from_link, to_link, detail, fell_at FROM fallbacks WHERE run_id = ? AND step = ?"
    return [Fallback(*row) for row in db.execute(query, (run_id, step))]
