"""The plans of the pair commands. A repository has named slots, each with a latest and an approved plan."""

import sqlite3
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class StoredPlan:
    """A plan, with its reviewer's verdict and review."""

    repository: str
    slot: str
    text: str
    verdict: str
    review: str
    run_id: str


def put(db: sqlite3.Connection, plan: StoredPlan) -> None:
    """Store a plan as its slot's latest, and as its approved one if the verdict is to approve.

    Any other verdict leaves the approved plan in place, unless it is a verdict on that same text.
    """
    db.execute("INSERT OR REPLACE INTO plans VALUES (?, ?, ?, ?, ?, ?)", astuple(plan))
    if plan.verdict == "approve":
        db.execute("INSERT OR REPLACE INTO approved_plans VALUES (?, ?, ?, ?, ?, ?)", astuple(plan))
    else:
        query = "DELETE FROM approved_plans WHERE repository = ? AND slot = ? AND text = ?"
        db.execute(query, (plan.repository, plan.slot, plan.text))


def of_repository(db: sqlite3.Connection, repository: str, approved: bool = False) -> dict[str, StoredPlan]:
    """Return a repository's latest plans by slot. With `approved`, return the latest approved plans."""
    table = "approved_plans" if approved else "plans"
    rows = db.execute(f"SELECT * FROM {table} WHERE repository = ?", (repository,))
    return {row["slot"]: StoredPlan(**row) for row in rows}
