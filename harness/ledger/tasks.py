"""The tasks that a ledger knows, and giving one a new path."""

import sqlite3
from dataclasses import replace

from harness.ledger import budgets, schedules


def signatures(db: sqlite3.Connection) -> dict[str, str | None]:
    """Each known folder, with what it looked like when last seen. Format 1 kept no such note."""
    query = "SELECT task FROM runs WHERE kind = 'research' GROUP BY task ORDER BY max(rowid)"
    known: dict[str, str | None] = {task: None for (task,) in db.execute(query)}
    return known | dict(db.execute("SELECT folder, signature FROM tasks").fetchall())


def note(db: sqlite3.Connection, folder: str, signature: str) -> None:
    db.execute("INSERT OR REPLACE INTO tasks VALUES (?, ?)", (folder, signature))


def latest_run(db: sqlite3.Connection, folder: str) -> str:
    query = "SELECT id FROM runs WHERE kind = 'research' AND task = ? ORDER BY rowid DESC"
    return str(db.execute(query, (folder,)).fetchone()[0])


def move(db: sqlite3.Connection, old: str, new: str) -> None:
    """Give all that the ledger holds on a task to its new path. Where both have a cap, the lower stands."""
    paths = {"old": old, "new": new}
    db.execute("UPDATE runs SET task = :new WHERE task = :old AND kind = 'research'", paths)
    for table in ("lessons", "counterexamples", "notes"):
        db.execute(f"UPDATE OR REPLACE {table} SET task = :new WHERE task = :old", paths)
    if not schedules.current(db, new):
        query = "UPDATE schedules SET task = :new, timer_task = coalesce(timer_task, :old) WHERE task = :old"
        db.execute(query, paths)
    caps = [budget for budget in budgets.every(db) if budget.task in (old, new)]
    for budget in caps:
        budgets.remove(db, budget)
    for budget in sorted(caps, key=lambda budget: -budget.limit):
        budgets.put(db, replace(budget, task=new))
    db.execute("DELETE FROM tasks WHERE folder = :old", paths)
