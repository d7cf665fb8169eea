"""Sums over the books, for reports."""

import sqlite3
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from itertools import accumulate
from typing import Literal, Self

from harness.ledger.scope import Scope

Grouping = Literal["role", "model", "provider", "run", "day"]
_KEYS = {"run": "run_id", "day": "date(hour * 3600, 'unixepoch')"}
_SUMS = """sum(calls), sum(iif(loss = '', 0, calls)), sum(billed), sum(computed), sum(assumed), sum(held),
           sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(timed), sum(milliseconds)"""
_POINTS = 300
_MOST_ENTRIES_PLOTTED = 50_000


@dataclass(frozen=True)
class Spend:
    """Every attempt counts as a call, whatever it cost."""

    key: str
    calls: int = 0
    failed: int = 0
    billed: int = 0
    computed: int = 0
    assumed: int = 0
    held: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    timed: int = 0
    milliseconds: int = 0

    @property
    def cost(self) -> int:
        return self.billed + self.computed + self.assumed

    @property
    def mean_seconds(self) -> float | None:
        return round(self.milliseconds / self.timed / 1000, 3) if self.timed else None

    @classmethod
    def total(cls, rows: Iterable[Self], key: str = "Total") -> Self:
        return cls(key, *map(sum, zip(*(astuple(row)[1:] for row in rows), strict=True)))


@dataclass(frozen=True)
class FailureCount:
    role: str
    link: str
    kind: str
    count: int
    latest: str


@dataclass(frozen=True)
class Fallback:
    role: str
    from_link: str
    to_link: str
    kind: str
    count: int
    latest: str


def spend(db: sqlite3.Connection, scope: Scope, by: Grouping | Literal["loss"]) -> list[Spend]:
    """Dearest first."""
    rows = db.execute(f"SELECT {_KEYS.get(by, by)}, {_SUMS} FROM {scope.totals} GROUP BY 1", vars(scope))
    return sorted((Spend(*row) for row in rows), key=lambda row: (-row.cost, row.key))


def spend_in_detail(db: sqlite3.Connection, scope: Scope) -> dict[tuple[str, str, str, str], Spend]:
    """By day, provider, model and role."""
    query = f"SELECT {_KEYS['day']}, provider, model, role, {_SUMS} FROM {scope.totals} GROUP BY 1, 2, 3, 4"
    return {tuple(row[:4]): Spend(*row[3:]) for row in db.execute(query, vars(scope))}


def spend_over_time(db: sqlite3.Connection, scope: Scope) -> list[tuple[float, int]]:
    """Times, each with all that was spent by then."""
    [calls] = db.execute(f"SELECT sum(calls) FROM {scope.totals}", vars(scope)).fetchone()
    if not calls:
        return []
    query = f"SELECT hour * 3600, sum(billed + computed + assumed) FROM {scope.totals} GROUP BY 1 ORDER BY 1"
    if calls <= _MOST_ENTRIES_PLOTTED:
        query = f"""SELECT reserved_at, billed + computed + assumed FROM attempt_totals
                    WHERE {scope.within("reserved_at")} ORDER BY 1"""
    rows = db.execute(query, vars(scope)).fetchall()
    points = list(zip((row[0] for row in rows), accumulate(row[1] for row in rows), strict=True))
    return [(points[0][0], 0), *points[: -1 : len(points) // _POINTS + 1], points[-1]]


def cap_over(db: sqlite3.Connection, scope: Scope) -> int:
    """Each schedule's total, and the caps of the runs that had none."""
    query = f"""SELECT coalesce(sum(limit_nanos), 0) FROM caps WHERE id IN (
                    SELECT coalesce('schedule:' || schedule_id, 'run:' || run_id)
                    FROM (SELECT id AS run_id, schedule_id FROM runs) WHERE {scope.runs})"""
    return int(db.execute(query, vars(scope)).fetchone()[0])


def failures(db: sqlite3.Connection, scope: Scope) -> list[FailureCount]:
    """Most frequent first, each with its latest cause."""
    query = f"""SELECT role, link, kind, count(*) AS count, detail, max(id) FROM failures
                WHERE {scope.within("failed_at")} GROUP BY 1, 2, 3 ORDER BY count DESC, role, link"""
    return [FailureCount(*row[:5]) for row in db.execute(query, vars(scope))]


def fallbacks(db: sqlite3.Connection, scope: Scope) -> list[Fallback]:
    query = f"""SELECT role, from_link, to_link, kind, count(*) AS count, detail, max(rowid) FROM fallbacks
                WHERE {scope.within("fell_at")} GROUP BY 1, 2, 3, 4 ORDER BY count DESC, role"""
    return [Fallback(*row[:6]) for row in db.execute(query, vars(scope))]
