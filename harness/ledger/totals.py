"""Sums of money, tokens and failures over a scope, for reports."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple, Self

from harness.ledger.scope import Scope

Grouping = Literal["role", "model", "provider", "run", "day"]
"""What each row of a table of spending stands for."""

_DAY = "date(hour * 3600, 'unixepoch')"
_GROUPING_SQL = {"run": "run_id", "day": _DAY}
# In the order of the fields of `Spend`.
_SUMS = """sum(calls), sum(iif(loss = '', 0, calls)), sum(billed), sum(computed), sum(assumed), sum(held),
           sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(timed), sum(milliseconds)"""
_MAX_POINTS = 300
_MAX_ATTEMPTS_PLOTTED_SINGLY = 50_000


@dataclass(frozen=True)
class Spend:
    """The sum of a group of metered requests. `calls` counts each turn and attempt, whatever it cost."""

    key: str
    """The group's name, such as a role or a day."""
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
    """How many of the calls have a known duration."""
    milliseconds: int = 0

    @property
    def cost(self) -> int:
        """All that has been charged. It leaves out what is held for calls in flight."""
        return self.billed + self.computed + self.assumed

    @property
    def mean_seconds(self) -> float | None:
        return round(self.milliseconds / self.timed / 1000, 3) if self.timed else None

    @classmethod
    def total(cls, rows: Iterable[Self], key: str = "Total") -> Self:
        """Add up several groups as one."""
        rows = list(rows)
        names = [field.name for field in fields(cls) if field.name != "key"]
        return cls(key, **{name: sum(getattr(row, name) for row in rows) for name in names})


@dataclass(frozen=True, kw_only=True)
class DailySpend:
    """What one role spent on one model in one day, by UTC."""

    day: str
    provider: str
    model: str
    role: str
    spend: Spend


class SpendPoint(NamedTuple):
    """A time, with all that had been spent by then."""

    at: float
    spent: int


@dataclass(frozen=True, kw_only=True)
class FailureCount:
    """How often a link failed a role in one way."""

    role: str
    link: str
    kind: str
    count: int
    latest: str
    """The detail of the latest such failure."""


@dataclass(frozen=True, kw_only=True)
class FallbackCount:
    """How often a role fell back from one link to another, for one kind of failure."""

    role: str
    from_link: str
    to_link: str
    kind: str
    count: int
    latest: str
    """The detail of the latest such failure."""


def spend(db: sqlite3.Connection, scope: Scope, by: Grouping | Literal["loss"]) -> list[Spend]:
    """Sum the calls in a scope by one column, the dearest group first."""
    query = f"SELECT {_GROUPING_SQL.get(by, by)}, {_SUMS} FROM {scope.totals_source} GROUP BY 1"
    groups = [Spend(*row) for row in db.execute(query, scope.parameters)]
    return sorted(groups, key=lambda group: (-group.cost, group.key))


def step_spend(db: sqlite3.Connection, run_id: str, step: str) -> Spend:
    """Sum the calls of one step of a run."""
    query = f"""SELECT {_SUMS} FROM attempt_totals
                WHERE id IN (SELECT id FROM reservations WHERE run_id = ? AND step = ?) GROUP BY run_id"""
    sums = db.execute(query, (run_id, step)).fetchone()
    return Spend(step, *(sums or ()))


def daily_spend(db: sqlite3.Connection, scope: Scope) -> list[DailySpend]:
    """Sum the calls in a scope by day, provider, model and role."""
    query = f"SELECT {_DAY}, provider, model, role, {_SUMS} FROM {scope.totals_source} GROUP BY 1, 2, 3, 4"
    return [
        DailySpend(day=day, provider=provider, model=model, role=role, spend=Spend(role, *sums))
        for day, provider, model, role, *sums in db.execute(query, scope.parameters)
    ]


def spend_over_time(db: sqlite3.Connection, scope: Scope) -> list[SpendPoint]:
    """Return the running total of spending from zero, thinned to a few hundred points for a chart."""
    [call_count] = db.execute(f"SELECT sum(calls) FROM {scope.totals_source}", scope.parameters).fetchone()
    if not call_count:
        return []
    if call_count <= _MAX_ATTEMPTS_PLOTTED_SINGLY:
        query = f"""SELECT reserved_at, billed + computed + assumed FROM attempt_totals
                    WHERE {scope.condition("reserved_at")} ORDER BY 1"""
    else:
        query = f"""SELECT hour * 3600, sum(billed + computed + assumed) FROM {scope.totals_source}
                    GROUP BY 1 ORDER BY 1"""

    points = []
    spent = 0
    for at, cost in db.execute(query, scope.parameters):
        spent += cost
        points.append(SpendPoint(at, spent))
    stride = len(points) // _MAX_POINTS + 1
    return [SpendPoint(points[0].at, 0), *points[:-1:stride], points[-1]]


def sum_of_caps(db: sqlite3.Connection, scope: Scope) -> int:
    """Add up the caps of a scope's runs. The runs of a schedule count once, with the schedule's total."""
    query = f"""SELECT coalesce(sum(limit_nanos), 0) FROM caps WHERE id IN (
                    SELECT coalesce('schedule:' || schedule_id, 'run:' || run_id)
                    FROM (SELECT id AS run_id, schedule_id FROM runs) WHERE {scope.run_condition})"""
    return int(db.execute(query, scope.parameters).fetchone()[0])


def failures(db: sqlite3.Connection, scope: Scope) -> list[FailureCount]:
    """Count the failures in a scope, the most frequent first."""
    # With max(), SQLite takes `detail` from the latest row of each group.
    query = f"""SELECT role, link, kind, count(*) AS count, detail, max(id) FROM failures
                WHERE {scope.condition("failed_at")} GROUP BY 1, 2, 3 ORDER BY count DESC, role, link"""
    return [
        FailureCount(role=role, link=link, kind=kind, count=count, latest=detail)
        for role, link, kind, count, detail, _ in db.execute(query, scope.parameters)
    ]


def fallbacks(db: sqlite3.Connection, scope: Scope) -> list[FallbackCount]:
    """Count the fallbacks in a scope, the most frequent first."""
    query = f"""SELECT role, from_link, to_link, kind, count(*) AS count, detail, max(rowid) FROM fallbacks
                WHERE {scope.condition("fell_at")} GROUP BY 1, 2, 3, 4 ORDER BY count DESC, role"""
    return [
        FallbackCount(role=role, from_link=from_link, to_link=to_link, kind=kind, count=count, latest=detail)
        for role, from_link, to_link, kind, count, detail, _ in db.execute(query, scope.parameters)
    ]
