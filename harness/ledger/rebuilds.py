"""What the ledger holds of rebuilds: builds of the leader's code from the best output, with no proposer."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from harness.ledger import candidates
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.engineers import cost_of_candidate

REBUILD = "rebuild"
"""The name of each rebuild's journal step, and the role of a candidate that comes of some."""


@dataclass(frozen=True, kw_only=True)
class RebuildTotals:
    """What the rebuilds of some runs took, and what they bought."""

    builds: int
    seconds: float
    candidates: int
    promoted: int
    gain: float
    """How far their promotions moved the best score, in its own units."""
    cost: int


def cost_in(db: sqlite3.Connection, run_id: str) -> int:
    """Return what it has cost to judge a run's rebuilds."""
    return sum(cost_of_candidate(db, record) for record in candidates.made_by(db, run_id, REBUILD))


def totals(db: sqlite3.Connection, run_ids: Sequence[str]) -> RebuildTotals | None:
    """Add up the rebuilds of one task's runs. None if they had none."""
    query = """SELECT count(*), total(json_extract(result, '$.seconds')) FROM steps
               WHERE run_id = ? AND name = ?"""
    counted = {run_id: db.execute(query, (run_id, REBUILD)).fetchone() for run_id in run_ids}
    with_rebuilds = [run_id for run_id, (builds, _) in counted.items() if builds]
    if not with_rebuilds:
        return None
    records = [each for run_id in with_rebuilds for each in candidates.made_by(db, run_id, REBUILD)]
    return RebuildTotals(
        builds=sum(builds for builds, _ in counted.values()),
        seconds=sum(seconds for _, seconds in counted.values()),
        candidates=len(records),
        promoted=sum(record.status == CandidateStatus.PROMOTED for record in records),
        gain=sum(_gain_in(candidates.leaders(db, run_id)) for run_id in with_rebuilds),
        cost=sum(cost_in(db, run_id) for run_id in with_rebuilds),
    )


def _gain_in(leaders: Sequence[Candidate]) -> float:
    return sum(
        abs((leader.score or 0) - (leader.score_of(before) or 0))
        for before, leader in pairwise(leaders)
        if leader.role == REBUILD
    )
