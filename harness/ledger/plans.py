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
    db.execute("INSERT OR REPLACE INTO plans VALUES (?, ?, ?, ?, ?, ?)", astuple(plan))


def of_repository(db: sqlite3.Connection, repository: str) -> dict[str, StoredPlan]:
    rows = db.execute("SELECT * FROM plans WHERE repository = ?", (repository,))
    return {row["slot"]: StoredPlan(**row) for row in rows}
