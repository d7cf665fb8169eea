"""Counts over candidates: how far they got, and which roles and models they came from."""

import json
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field

from harness.ledger.candidates import CandidateStatus, Milestone
from harness.ledger.scope import Scope


@dataclass
class Contribution:
    decisions: dict[str, int] = field(default_factory=dict)
    proposed: int = 0
    advised: int = 0
    """Candidates whose brief had its advice."""
    promoted: int = 0
    """Of those that it proposed or advised."""


@dataclass(frozen=True)
class Count:
    role: str
    author: str
    advisers: str
    status: str
    reached: int
    count: int

    @property
    def proposed(self) -> int:
        return self.count * (self.reached >= Milestone.PROPOSED)

    @property
    def promoted(self) -> int:
        return self.count * (self.status == CandidateStatus.PROMOTED)


def counts(db: sqlite3.Connection, scope: Scope) -> list[Count]:
    query = f"""SELECT coalesce(role, ''), coalesce(author, ''), advisers, status, reached, sum(count)
                FROM {scope.outcomes} GROUP BY 1, 2, 3, 4, 5"""
    return [Count(*row) for row in db.execute(query, vars(scope))]


def by_role(db: sqlite3.Connection, scope: Scope, found: list[Count]) -> dict[str, Contribution]:
    """Decisions are counted only for one run, since they are read from its steps."""
    roles = defaultdict[str, Contribution](Contribution)
    query = """SELECT json_extract(result, '$.role'), json_extract(result, '$.envelope.decision') AS decision,
                      count(*) FROM steps WHERE run_id = ? AND name NOT LIKE '%/choice' GROUP BY 1, 2"""
    for role, decision, count in db.execute(query, (scope.run,)):
        if decision:
            roles[role].decisions[decision] = count
    for row in (row for row in found if row.role):
        roles[row.role].proposed += row.proposed
        for role in (row.role, *(advisers := json.loads(row.advisers))):
            roles[role].advised += row.count * (role in advisers)
            roles[role].promoted += row.promoted
    return dict(roles)
