"""Sums of money, tokens and failures over a scope, for reports."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Literal, Self

from harness.ledger.scope import Scope

Grouping = Literal["role", "model", "provider", "run", "day"]
"""What each row of a table of spending stands for."""

_DAY = "date(hour * 3600, 'unixepoch')"
_GROUPING_SQL = {"run": "run_id", "day": _DAY}
# In the order of the fields of `Spend`.
_SUMS = """sum(calls), sum(iif(loss = '', 0, calls)), sum(billed), sum(computed), sum(assumed), sum(held),
           sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(timed), sum(milliseconds)"""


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


def sum_of_caps(db: sqlite3.Connection, scope: Scope) -> int:
    """Add up the caps of a scope's runs. The runs of a schedule count once, with the schedule's total."""
    query = f"""SELECT coalesce(sum(limit_nanos), 0) FROM caps WHERE id IN (
                    SELECT coalesce('schedule:' || schedule_id, 'run:' || run_id)
                    FROM (SELECT id AS run_id, schedule_id FROM runs) WHERE {scope.run_condition})"""
    return int(db.execute(query, scope.parameters).fetchone()[0])


def failures(db: sqlite3.Connection, scope: Scope) -> list[FailureCount]:
    """Count the failures in a scope, the most frequent first."""
    # With max(), SQLite takes `detail` from the latest row of each group.
    source = "failure_counts" if scope.since is None else "(SELECT *, 1 AS count FROM failures)"
    query = f"""SELECT role, link, kind, sum(count) AS total, detail, max(failed_at) FROM {source}
                WHERE {scope.condition("failed_at")} GROUP BY 1, 2, 3 ORDER BY total DESC, role, link"""
    return [
        FailureCount(role=role, link=link, kind=kind, count=count, latest=detail)
        for role, link, kind, count, detail, _ in db.execute(query, scope.parameters)
    ]


def fallbacks(db: sqlite3.Connection, scope: Scope) -> list[FallbackCount]:
    """Count the fallbacks in a scope, the most frequent first."""
    source = "fallback_counts" if scope.since is None else "(SELECT *, 1 AS count FROM fallbacks)"
    query = f"""SELECT role, from_link, to_link, kind, sum(count) AS total, detail, max(fell_at) FROM {source}
                WHERE {scope.condition("fell_at")} GROUP BY 1, 2, 3, 4 ORDER BY total DESC, role"""
    return [
        FallbackCount(role=role, from_link=from_link, to_link=to_link, kind=kind, count=count, latest=detail)
        for role, from_link, to_link, kind, count, detail, _ in db.execute(query, scope.parameters)
    ]
