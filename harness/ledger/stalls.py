"""What a run paid before or after some moment, by which a search that gains nothing is judged."""

import sqlite3
from collections.abc import Sequence


def spent_before(db: sqlite3.Connection, run_id: str, moment: float) -> int:
    """Return the cost of the requests that a run sent before a moment."""
    query = "SELECT coalesce(sum(cost_nanos), 0) FROM attempts WHERE run_id = ? AND reserved_at < ?"
    return int(db.execute(query, (run_id, moment)).fetchone()[0])


def has_paid(db: sqlite3.Connection, run_id: str, roles: Sequence[str], since: float) -> bool:
    """Say whether any request that a run has sent for these roles since a moment cost something."""
    # The + makes SQLite search by time, and not through all of the run's requests.
    query = f"""SELECT 1 FROM attempts WHERE reserved_at >= ? AND +run_id = ? AND cost_nanos > 0
                AND role IN ({", ".join("?" * len(roles))}) LIMIT 1"""
    return db.execute(query, (since, run_id, *roles)).fetchone() is not None
