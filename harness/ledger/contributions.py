"""What each role did for a run."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class Contribution:
    decisions: dict[str, int] = field(default_factory=dict)
    proposed: int = 0
    advised: int = 0
    """Candidates whose brief had its advice."""
    promoted: int = 0
    """Of those that it proposed or advised."""


def by_role(db: sqlite3.Connection, run_id: str) -> dict[str, Contribution]:
    found = defaultdict[str, Contribution](Contribution)
    query = """SELECT json_extract(result, '$.role'), json_extract(result, '$.envelope.decision') AS decision,
                      count(*) FROM steps WHERE run_id = ? AND decision IS NOT NULL GROUP BY 1, 2"""
    for role, decision, count in db.execute(query, (run_id,)):
        found[role].decisions[decision] = count
    query = """SELECT role, count(commit_id), sum(status = 'promoted') FROM candidates
               WHERE run_id = ? AND role IS NOT NULL GROUP BY 1"""
    for role, count, promoted in db.execute(query, (run_id,)):
        found[role].proposed, found[role].promoted = count, promoted
    query = """SELECT value, count(*), sum(status = 'promoted') FROM candidates, json_each(advisers)
               WHERE run_id = ? GROUP BY 1"""
    for role, count, promoted in db.execute(query, (run_id,)):
        found[role].advised, found[role].promoted = count, promoted
    return dict(found)
