"""Counts of candidates for reports: who proposed them, how far they got, and what became of them."""

import json
import sqlite3
from dataclasses import dataclass

from harness.ledger.candidates import CandidateStatus, Milestone
from harness.ledger.scope import Scope


@dataclass(frozen=True, kw_only=True)
class CandidateGroup:
    """The candidates in a scope that share a proposer, advisers, status and milestone."""

    role: str
    """The role that proposed them. Empty if none had been chosen."""
    author: str
    """The link that proposed them. Empty if none answered."""
    advisers: tuple[str, ...]
    status: CandidateStatus
    reached: int
    count: int

    @property
    def proposed(self) -> int:
        """How many of them got as far as a proposal."""
        return self.count if self.reached >= Milestone.PROPOSED else 0

    @property
    def promoted(self) -> int:
        return self.count if self.status == CandidateStatus.PROMOTED else 0


def candidate_groups(db: sqlite3.Connection, scope: Scope) -> list[CandidateGroup]:
    """Count the candidates in a scope, in groups. Baselines are left out."""
    query = f"""SELECT coalesce(role, ''), coalesce(author, ''), advisers, status, reached, sum(count)
                FROM {scope.outcomes_source} GROUP BY 1, 2, 3, 4, 5"""
    return [
        CandidateGroup(
            role=role,
            author=author,
            advisers=tuple(json.loads(advisers)),
            status=CandidateStatus(status),
            reached=reached,
            count=count,
        )
        for role, author, advisers, status, reached, count in db.execute(query, scope.parameters)
    ]
