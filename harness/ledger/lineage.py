"""Following candidates from parent to child."""

import sqlite3

from harness.ledger import candidates
from harness.ledger.candidates import Candidate


def ancestors(db: sqlite3.Connection, candidate: Candidate, limit: int) -> list[Candidate]:
    """List a candidate's nearest ancestors, the oldest first. The list reaches into earlier runs."""
    found: list[Candidate] = []
    parent_id = candidate.parent_id
    while parent_id and len(found) < limit and (parent := candidates.find(db, parent_id)):
        found.append(parent)
        parent_id = parent.parent_id
    return found[::-1]


def latest_children(db: sqlite3.Connection, parent_id: str, limit: int) -> list[Candidate]:
    """List a candidate's latest children, oldest first."""
    query = "SELECT * FROM candidates WHERE parent_id = ? ORDER BY rowid DESC LIMIT ?"
    return [candidates.from_row(row) for row in db.execute(query, (parent_id, limit))][::-1]


def original_of(db: sqlite3.Connection, candidate: Candidate) -> Candidate:
    """Return the user's own program, as it was stored by the run in which a candidate's line began."""
    root = candidate
    while root.lane is not None and (parent := candidates.find(db, root.parent_id or "")):
        root = parent
    return candidates.ever_led(db, root.run_id)[0]
