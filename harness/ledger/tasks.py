"""The task folders that a ledger knows, and moving a task's records when its folder has moved."""

import sqlite3
from dataclasses import replace

from harness.ledger import budgets, schedules


def signatures(db: sqlite3.Connection) -> dict[str, str | None]:
    """Return each known task folder with its signature, which says what it looked like when last seen.

    A task that was last run under format 1 has no signature.
    """
    query = "SELECT task FROM runs WHERE kind = 'research' GROUP BY task ORDER BY max(rowid)"
    by_folder: dict[str, str | None] = {task: None for (task,) in db.execute(query)}
    for folder, signature in db.execute("SELECT folder, signature FROM tasks"):
        by_folder[folder] = signature
    return by_folder


def note(db: sqlite3.Connection, folder: str, signature: str) -> None:
    """Store a task folder's current signature."""
    db.execute("INSERT OR REPLACE INTO tasks VALUES (?, ?)", (folder, signature))


def latest_run(db: sqlite3.Connection, folder: str) -> str:
    """Return the id of a task's latest run. The task must have one."""
    query = "SELECT id FROM runs WHERE kind = 'research' AND task = ? ORDER BY rowid DESC"
    return str(db.execute(query, (folder,)).fetchone()[0])


def move(db: sqlite3.Connection, old: str, new: str) -> None:
    """Move all of a task's records from its old path to its new one."""
    paths = {"old": old, "new": new}
    db.execute("UPDATE runs SET task = :new WHERE task = :old AND kind = 'research'", paths)
    for table in ("lessons", "counterexamples", "kept_cases", "notes"):
        db.execute(f"UPDATE OR REPLACE {table} SET task = :new WHERE task = :old", paths)
    if not schedules.current(db, new):
        query = "UPDATE schedules SET task = :new, timer_task = coalesce(timer_task, :old) WHERE task = :old"
        db.execute(query, paths)
    _move_budgets(db, old, new)
    db.execute("DELETE FROM tasks WHERE folder = :old", paths)


def _move_budgets(db: sqlite3.Connection, old: str, new: str) -> None:
    """Move a task's standing budgets. Where both paths have one for a period, the lower limit stands."""
    task_budgets = [budget for budget in budgets.every(db) if budget.task in (old, new)]
    for budget in task_budgets:
        budgets.remove(db, budget)
    # The lowest is stored last, so it replaces the others.
    for budget in sorted(task_budgets, key=lambda budget: budget.limit, reverse=True):
        budgets.put(db, replace(budget, task=new))
