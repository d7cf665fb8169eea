"""Schedules, each with one total over all its runs, and their ticks."""

import sqlite3
import time
from dataclasses import dataclass
from typing import Literal

from harness.ledger import accounts

Halt = Literal["budget_spent", "no_gain", "failing"]


@dataclass(frozen=True)
class Schedule:
    id: int
    task: str
    settings: str
    timer: str | None
    """None if only `schedule run` drives it."""
    set_at: float
    halted: Halt | None
    halt_reason: str | None
    removed: bool
    timer_task: str | None
    """The path that its timer names, if the task has been moved since."""


@dataclass(frozen=True)
class Tick:
    id: int
    schedule_id: int
    started_at: float
    outcome: str | None = None
    """None while it runs, or if it was killed."""
    detail: str | None = None
    finished: int = 0
    """Candidates."""
    spent_nanos: int = 0


def cap_id(schedule_id: int) -> str:
    return f"schedule:{schedule_id}"


def lock_name(task: object) -> str:
    """Held by whatever fires the task's ticks."""
    return f"schedule:{task}"


def current(db: sqlite3.Connection, task: str | None = None) -> list[Schedule]:
    query = "SELECT * FROM schedules WHERE NOT removed AND task = coalesce(?, task) ORDER BY id"
    return [Schedule(**row) for row in db.execute(query, (task,))]


def put(db: sqlite3.Connection, task: str, settings: str, total: int, timer: str | None) -> Schedule:
    """A task has one schedule. Setting it again ends a halt, and never refills its total."""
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
    db.execute("UPDATE schedules SET halted = ?, halt_reason = ? WHERE id = ?", (why, reason, schedule_id))


def remove(db: sqlite3.Connection, schedule_id: int) -> None:
    db.execute("UPDATE schedules SET removed = 1 WHERE id = ?", (schedule_id,))


def begin_tick(db: sqlite3.Connection, schedule_id: int) -> Tick:
    query = "INSERT INTO ticks (schedule_id, started_at) VALUES (?, ?)"
    tick_id = db.execute(query, (schedule_id, now := time.time())).lastrowid
    assert tick_id is not None
    return Tick(tick_id, schedule_id, now)


def end_tick(db: sqlite3.Connection, tick: Tick) -> None:
    query = """UPDATE ticks SET outcome = :outcome, detail = :detail, finished = :finished,
                                spent_nanos = :spent_nanos WHERE id = :id"""
    db.execute(query, vars(tick))


def last_tick(db: sqlite3.Connection, schedule_id: int) -> Tick | None:
    query = "SELECT * FROM ticks WHERE schedule_id = ? ORDER BY id DESC LIMIT 1"
    return Tick(**row) if (row := db.execute(query, (schedule_id,)).fetchone()) else None


def count_ticks(db: sqlite3.Connection, schedule_id: int) -> int:
    return int(db.execute("SELECT count(*) FROM ticks WHERE schedule_id = ?", (schedule_id,)).fetchone()[0])


def ticks_without_gain(db: sqlite3.Connection, schedule: Schedule) -> int:
    """Those that finished a candidate, since the last promotion or since it was set."""
    query = """SELECT count(*) FROM ticks WHERE schedule_id = :id AND finished AND started_at > max(:set_at, (
                   SELECT coalesce(max(candidates.ended_at), 0) FROM candidates JOIN runs ON runs.id = run_id
                   WHERE schedule_id = :id AND candidates.status = 'promoted'))"""
    return int(db.execute(query, vars(schedule)).fetchone()[0])


def ticks_wasted(db: sqlite3.Connection, schedule: Schedule) -> int:
    """Those that spent money, since one last finished a candidate or since it was set."""
    query = """SELECT count(*) FROM ticks WHERE schedule_id = :id AND spent_nanos AND started_at > :set_at
               AND id > (SELECT coalesce(max(id), 0) FROM ticks WHERE schedule_id = :id AND finished)"""
    return int(db.execute(query, vars(schedule)).fetchone()[0])


def work_done(db: sqlite3.Connection, schedule_id: int) -> tuple[int, int]:
    """Money spent and candidates finished, for comparing before and after a tick."""
    query = """SELECT count(candidates.ended_at) FROM candidates JOIN runs ON runs.id = run_id
               WHERE schedule_id = ? AND lane IS NOT NULL"""
    return accounts.read_cap(db, cap_id(schedule_id)).spent, db.execute(query, (schedule_id,)).fetchone()[0]


def best_score(db: sqlite3.Connection, schedule_id: int) -> float | None:
    query = """SELECT score FROM candidates JOIN runs ON runs.id = run_id
               WHERE schedule_id = ? AND rank IS NOT NULL AND candidates.status != 'revoked'
               ORDER BY runs.rowid DESC, rank DESC LIMIT 1"""
    return row[0] if (row := db.execute(query, (schedule_id,)).fetchone()) else None
