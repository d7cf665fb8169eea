"""What candidates cost with their judges, and what they gained. Engineers are compared by these."""

import sqlite3

from harness.ledger.candidates import Candidate, Milestone
from harness.ledger.scope import Scope


def cost_of_candidate(db: sqlite3.Connection, candidate: Candidate) -> int:
    """Return all that was charged for a candidate: its proposal, any repair, its judges and costly steps."""
    row = db.execute("SELECT cost_nanos FROM candidate_costs WHERE id = ?", (candidate.id,)).fetchone()
    return int(row[0]) if row else 0


def judging_costs(db: sqlite3.Connection, scope: Scope) -> dict[str, int]:
    """Sum what judges and costly steps were charged in a scope, by the role that proposed the candidate."""
    if scope.since is None:
        query = f"SELECT proposer, sum(cost_nanos) FROM judging_totals WHERE {scope.run_condition} GROUP BY 1"
        return dict(db.execute(query, scope.parameters).fetchall())
    query = f"""SELECT proposer, sum((
                    SELECT coalesce(sum(cost_nanos), 0) FROM attempts
                    WHERE run_id = run AND step > prefix || '/' AND step < prefix || '0' AND role != proposer
                          AND reserved_at >= :since))
                FROM (SELECT run_id AS run, role AS proposer,
                             'lane/' || lane || '/generation/' || generation AS prefix
                      FROM candidates
                      WHERE {scope.run_condition} AND lane AND reached >= {Milestone.BETTER:d})
                GROUP BY proposer"""
    return dict(db.execute(query, scope.parameters).fetchall())
