"""Plans, each in a named slot of its repository."""

import sqlite3
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class StoredPlan:
    repository: str
    slot: str
    text: str
    verdict: str
    review: str
    run_id: str


def put(db: sqlite3.Connection, plan: StoredPlan) -> None:
    """Store the slot's latest plan. Its approved one stays, unless this is a later verdict on that one."""
    db.execute("INSERT OR REPLACE INTO plans VALUES (?, ?, ?, ?, ?, ?)", astuple(plan))
    if plan.verdict == "approve":
        db.execute("INSERT OR REPLACE INTO approved_plans VALUES (?, ?, ?, ?, ?, ?)", astuple(plan))
    else:
        query = "DELETE FROM approved_plans WHERE repository = ? AND slot = ? AND text = ?"
        db.execute(query, (plan.repository, plan.slot, plan.text))


def of_repository(db: sqlite3.Connection, repository: str, approved: bool = False) -> dict[str, StoredPlan]:
    """The latest plan of each slot, or with `approved` the latest that was."""
    table = "approved_plans" if approved else "plans"
    rows = db.execute(f"SELECT * FROM {table} WHERE repository = ?", (repository,))
    return {row["slot"]: StoredPlan(**row) for row in rows}
