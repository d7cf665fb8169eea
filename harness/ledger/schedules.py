"""Schedules and their ticks.

A schedule works on a task at intervals, under one cap for all its runs. A tick is one such occasion.
"""

import math
import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.ledger import accounts
from harness.ledger.steps import StoredModel

Halt = Literal["budget_spent", "no_gain", "failing", "target_met"]
"""Why a schedule stopped itself."""


class ReportedSettings(StoredModel):
    """The settings of a schedule that are read outside the `schedule` package."""

    every_seconds: float
    rehearse: bool
    env_file: Path | None


@dataclass(frozen=True)
class Schedule:
    """A row of the `schedules` table."""

    id: int
    task: str
    settings: str
    """The schedule's settings, as JSON."""
    timer: str | None
    """The kind of system timer that starts its ticks. None if only `schedule run` does."""
    set_at: float
    halted: Halt | None
    halt_reason: str | None
    removed: bool
    timer_task: str | None
    """The path that its timer names, if the task has been moved since."""

    @property
    def reported_settings(self) -> ReportedSettings:
        return ReportedSettings.model_validate_json(self.settings)


@dataclass(frozen=True)
class Tick:
    """One occasion on which a schedule started work."""

    id: int
    schedule_id: int
    started_at: float
    outcome: str | None = None
    """None while the tick runs, or if its process was killed."""
    detail: str | None = None
    finished: int = 0
    """How many candidates it finished."""
    spent_nanos: int = 0


def cap_id(schedule_id: int) -> str:
    return f"schedule:{schedule_id}"


def lock_name(task: object) -> str:
    """Return the name of the lock that is held by the process that runs a task's ticks."""
    return f"schedule:{task}"


def current(db: sqlite3.Connection, task: str | None = None) -> list[Schedule]:
    """List the schedules that have not been removed, of one task or of all."""
    query = "SELECT * FROM schedules WHERE NOT removed AND task = coalesce(?, task) ORDER BY id"
    return [Schedule(**row) for row in db.execute(query, (task,))]


def put(db: sqlite3.Connection, task: str, settings: str, total: int, timer: str | None) -> Schedule:
    """Create or update a task's one schedule. An update ends a halt, and what was spent stays spent."""
    if not current(db, task):
        db.execute("INSERT INTO schedules (task, settings, set_at) VALUES (?, '', 0)", (task,))
    db.execute(
        """UPDATE schedules SET settings = ?, timer = coalesce(?, timer), set_at = ?, halted = NULL,
                                halt_reason = NULL, timer_task = NULL WHERE task = ? AND NOT removed""",
        (settings, timer, time.time(), task),
    )
    [schedule] = current(db, task)
    accounts.set_cap(db, cap_id(schedule.id), "the schedule's total", total)
    return schedule


def change_settings(db: sqlite3.Connection, schedule_id: int, settings: str) -> None:
    db.execute("UPDATE schedules SET settings = ? WHERE id = ?", (settings, schedule_id))


def halt(db: sqlite3.Connection, schedule_id: int, why: Halt, reason: str) -> None:
    """Stop a schedule's ticks until the user sets it again."""
    db.execute("UPDATE schedules SET halted = ?, halt_reason = ? WHERE id = ?", (why, reason, schedule_id))


def remove(db: sqlite3.Connection, schedule_id: int) -> None:
    """Mark a schedule as removed. Its row stays, since its runs refer to it."""
    db.execute("UPDATE schedules SET removed = 1 WHERE id = ?", (schedule_id,))


def begin_tick(db: sqlite3.Connection, schedule_id: int) -> Tick:
    query = "INSERT INTO ticks (schedule_id, started_at) VALUES (?, ?)"
    now = time.time()
    tick_id = db.execute(query, (schedule_id, now)).lastrowid
    assert tick_id is not None
    return Tick(tick_id, schedule_id, now)


def end_tick(db: sqlite3.Connection, tick: Tick) -> None:
    """Store how a tick ended."""
    query = """UPDATE ticks SET outcome = :outcome, detail = :detail, finished = :finished,
                                spent_nanos = :spent_nanos WHERE id = :id"""
    db.execute(query, vars(tick))


def last_tick(db: sqlite3.Connection, schedule_id: int) -> Tick | None:
    return next(iter(latest_ticks(db, schedule_id, 1)), None)


def latest_ticks(db: sqlite3.Connection, schedule_id: int, limit: int) -> list[Tick]:
    """List a schedule's latest ticks, the latest first."""
    query = "SELECT * FROM ticks WHERE schedule_id = ? ORDER BY id DESC LIMIT ?"
    return [Tick(**row) for row in db.execute(query, (schedule_id, limit))]


def count_ticks(db: sqlite3.Connection, schedule_id: int) -> int:
    return int(db.execute("SELECT count(*) FROM ticks WHERE schedule_id = ?", (schedule_id,)).fetchone()[0])


def ticks_without_gain(db: sqlite3.Connection, schedule: Schedule) -> int:
    """Count the ticks that finished a candidate since the last promotion, or since the schedule was set."""
    query = """SELECT count(*) FROM ticks WHERE schedule_id = :id AND finished AND started_at > max(:set_at, (
                   SELECT coalesce(max(candidates.ended_at), 0) FROM candidates JOIN runs ON runs.id = run_id
                   WHERE schedule_id = :id AND candidates.status = 'promoted'))"""
    return int(db.execute(query, vars(schedule)).fetchone()[0])


def ticks_wasted(db: sqlite3.Connection, schedule: Schedule) -> int:
    """Count the ticks that spent money since one last finished a candidate, or since the schedule was set."""
    query = """SELECT count(*) FROM ticks WHERE schedule_id = :id AND spent_nanos AND started_at > :set_at
               AND id > (SELECT coalesce(max(id), 0) FROM ticks WHERE schedule_id = :id AND finished)"""
    return int(db.execute(query, vars(schedule)).fetchone()[0])


def work_done(db: sqlite3.Connection, schedule_id: int) -> tuple[int, int]:
    """Return the money that a schedule has spent, and the number of candidates that it has finished."""
    query = """SELECT count(candidates.ended_at) FROM candidates JOIN runs ON runs.id = run_id
               WHERE schedule_id = ? AND lane IS NOT NULL"""
    spent = accounts.read_cap(db, cap_id(schedule_id)).spent
    [finished] = db.execute(query, (schedule_id,)).fetchone()
    return spent, finished


def count_unmetered(
    db: sqlite3.Connection, schedule_id: int, since: float = 0, until: float = math.inf
) -> int:
    """Count the unmetered calls that a schedule's runs began in a period. Its cap leaves them out."""
    query = """SELECT count(*) FROM unmetered_calls
               WHERE run_id IN (SELECT id FROM runs WHERE schedule_id = ?)
                     AND started_at >= ? AND started_at < ?"""
    return int(db.execute(query, (schedule_id, since, until)).fetchone()[0])


def best_score(db: sqlite3.Connection, schedule_id: int) -> float | None:
    """Return the score of the latest leader in a schedule's runs."""
    query = """SELECT score FROM candidates JOIN runs ON runs.id = run_id
               WHERE schedule_id = ? AND rank IS NOT NULL AND candidates.status != 'revoked'
               ORDER BY runs.rowid DESC, rank DESC LIMIT 1"""
    row = db.execute(query, (schedule_id,)).fetchone()
    return row[0] if row else None
