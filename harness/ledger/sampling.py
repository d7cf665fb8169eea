"""An even sample of a scope's candidates, for a chart that cannot draw them all."""

import json
import math
import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

from harness.ledger.candidates import CandidateStatus
from harness.ledger.scope import Scope

MAX_SAMPLED = 400
_STRIDE_GROWTH = 1.2
_COLUMNS = (
    "rowid, id, status, score, coalesce(ended_at, started_at), substr(idea, 1, 100), parent_id, partner_id"
)


class NumberRange(NamedTuple):
    """Some candidates in the order in which they were begun, by the numbers of the first and the last."""

    first: int = 0
    last: int = 2**62


ALL_NUMBERS = NumberRange()


class CandidatePoint(NamedTuple):
    """The little that a chart needs of a candidate."""

    number: int
    id: str
    status: CandidateStatus
    score: float | None
    at: float
    """When it ended, or else when it began."""
    idea: str
    parent_id: str | None
    partner_id: str | None


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Candidates from a range, in order. Each that has led is among them."""

    points: list[CandidatePoint]
    is_thinned: bool
    """Whether some of the range's candidates are left out."""


def sample_candidates(db: sqlite3.Connection, scope: Scope, within: NumberRange) -> Sample:
    parameters = {**scope.parameters, **within._asdict()}
    in_range = "rowid BETWEEN :first AND :last"
    of_run = f"FROM candidates WHERE run_id = run.run_id AND {in_range}"
    if scope.since is not None:
        of_run = f"""FROM candidates INDEXED BY candidates_by_start
                     WHERE run_id = run.run_id AND {in_range} AND started_at >= :since"""
    query = f"""SELECT run_id, (SELECT min(rowid) {of_run}) AS first, (SELECT max(rowid) {of_run})
                FROM (SELECT id AS run_id FROM runs) AS run WHERE {scope.run_condition} AND first NOTNULL"""
    spans = db.execute(query, parameters).fetchall()
    count = sum(last - first + 1 for _, first, last in spans)
    stride = _STRIDE_GROWTH ** math.ceil(math.log(max(count / MAX_SAMPLED, 1), _STRIDE_GROWTH))

    # Multiples of a stride that seldom changes, so that the sample stays the same as the run goes on. Another
    # run's candidates may lie between this one's, so each probe takes the next that is of the right run.
    probes = [
        (run_id, number)
        for run_id, first, last in spans
        for number in (first, *_multiples(stride, first, last), last)
    ]
    query = f"""SELECT {_COLUMNS} FROM candidates WHERE rowid IN (
                    SELECT (SELECT min(rowid) FROM candidates WHERE run_id = json_extract(value, '$[0]')
                                                                AND rowid >= json_extract(value, '$[1]'))
                    FROM json_each(:probes)
                    UNION SELECT rowid FROM candidates INDEXED BY candidates_that_led
                    WHERE rank IS NOT NULL AND {scope.condition("started_at")} AND {in_range}
                ) ORDER BY rowid"""
    rows = db.execute(query, {**parameters, "probes": json.dumps(probes)})
    points = [
        CandidatePoint(number, candidate_id, CandidateStatus(status), *rest)
        for number, candidate_id, status, *rest in rows
    ]
    return Sample(points=points, is_thinned=stride > 1)


def _multiples(stride: float, first: int, last: int) -> list[int]:
    return [round(factor * stride) for factor in range(math.ceil(first / stride), math.ceil(last / stride))]
