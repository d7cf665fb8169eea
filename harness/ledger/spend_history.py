"""How much had been spent at any moment, read from each run's running total."""

import sqlite3
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from harness.ledger.scope import Scope

_POINTS = 200
_LATEST_FIRST = "ORDER BY at DESC, reservation_id DESC LIMIT 1"


class SpendPoint(NamedTuple):
    """A time, with all that had been spent by then."""

    at: float
    spent: int


class _RunSpan(NamedTuple):
    """The times of a run's first and last charge."""

    run_id: str
    first: float
    last: float


def spent_by(db: sqlite3.Connection, scope: Scope, moments: Sequence[float]) -> list[int]:
    """Return what a scope had spent by each of some moments, which may be in any order."""
    start = scope.since or 0
    in_order = sorted({start, *moments})
    increments = [0] * (len(in_order) + 1)
    query = f"SELECT spent_nanos FROM spend_marks WHERE run_id = ? AND at <= ? {_LATEST_FIRST}"
    for span in _spans(db, scope):
        spent_before = 0
        # A run's total is the same at every moment after its last charge, so one of those is enough.
        for index in range(bisect_left(in_order, span.first), bisect_left(in_order, span.last) + 1):
            moment = in_order[index] if index < len(in_order) else span.last
            [spent] = db.execute(query, (span.run_id, moment)).fetchone()
            increments[index] += spent - spent_before
            spent_before = spent
    totals = dict(zip(in_order, accumulate(increments), strict=False))
    return [max(totals[moment] - totals[start], 0) for moment in moments]


def over_time(db: sqlite3.Connection, scope: Scope) -> list[SpendPoint]:
    """Return a scope's running total from zero, at even steps from its first charge to its last."""
    since = scope.since or 0
    spans = [span for span in _spans(db, scope) if span.last >= since]
    if not spans:
        return []
    start = max(min(span.first for span in spans), since)
    end = max(span.last for span in spans)
    moments = [*(start + (end - start) * step / _POINTS for step in range(_POINTS)), end]
    return [SpendPoint(start, 0), *map(SpendPoint, moments, spent_by(db, scope, moments))]


def _spans(db: sqlite3.Connection, scope: Scope) -> list[_RunSpan]:
    query = f"""SELECT run_id, (SELECT min(at) FROM spend_marks WHERE run_id = run.run_id) AS first,
                       (SELECT max(at) FROM spend_marks WHERE run_id = run.run_id)
                FROM (SELECT id AS run_id FROM runs) AS run WHERE {scope.run_condition} AND first NOTNULL"""
    return [_RunSpan(*row) for row in db.execute(query, scope.parameters)]
