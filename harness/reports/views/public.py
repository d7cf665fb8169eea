"""The public view: spending and tokens, with nothing about tasks, prompts or code.

Every public format is drawn from `PublicView` alone, so what that model has no field for cannot appear.
"""

import sqlite3
from collections import defaultdict
from datetime import date
from typing import Literal

from pydantic import BaseModel, ConfigDict

from harness.ledger.scope import Scope
from harness.ledger.totals import DailySpend, Spend
from harness.reports.views.spend import SpendView

PUBLIC_GROUPINGS = ("provider", "model", "role", "day")
Coverage = Literal["one run", "one task", "a period", "all runs"]


class _PublicModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class PublicRow(_PublicModel):
    """What one role spent on one model in one day."""

    day: date
    provider: str
    model: str
    role: str
    calls: int
    billed: int
    computed: int
    assumed: int
    held: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int

    def as_spend(self, grouping: str) -> Spend:
        """Return the row's figures, named by its value for one of the `PUBLIC_GROUPINGS`."""
        figures = self.model_dump(exclude=set(PUBLIC_GROUPINGS))
        return Spend(str(getattr(self, grouping)), **figures)


class PublicView(_PublicModel):
    """All that may be shown in public about a scope."""

    covers: Coverage
    rehearsal: bool
    unmetered_calls: int
    rows: list[PublicRow]

    def spend_by(self, grouping: str) -> list[Spend]:
        """Sum the rows by one of the `PUBLIC_GROUPINGS`, the dearest group first."""
        groups = defaultdict[str, list[Spend]](list)
        for row in self.rows:
            spend = row.as_spend(grouping)
            groups[spend.key].append(spend)
        sums = [Spend.total(group, key) for key, group in groups.items()]
        return sorted(sums, key=lambda spend: spend.cost, reverse=True)


def read_public_view(db: sqlite3.Connection, scope: Scope) -> PublicView:
    spend = SpendView(db, scope)
    return PublicView(
        covers=_coverage(scope),
        rehearsal=scope.mode == "rehearsal",
        unmetered_calls=spend.unmetered_calls,
        rows=[_public_row(daily) for daily in spend.daily],
    )


def _coverage(scope: Scope) -> Coverage:
    if scope.run_id:
        return "one run"
    if scope.task:
        return "one task"
    return "all runs" if scope.since is None else "a period"


def _public_row(daily: DailySpend) -> PublicRow:
    return PublicRow(
        day=date.fromisoformat(daily.day),
        provider=daily.provider,
        model=daily.model,
        role=daily.role,
        calls=daily.spend.calls,
        billed=daily.spend.billed,
        computed=daily.spend.computed,
        assumed=daily.spend.assumed,
        held=daily.spend.held,
        input_tokens=daily.spend.input_tokens,
        output_tokens=daily.spend.output_tokens,
        cache_read_tokens=daily.spend.cache_read_tokens,
    )
