"""What was spent in a scope."""

import sqlite3
from functools import cached_property

from harness.ledger import spend_history, totals, unmetered
from harness.ledger.scope import Scope
from harness.ledger.spend_history import SpendPoint
from harness.ledger.totals import DailySpend, Grouping, Spend
from harness.ledger.unmetered import UnmeteredUsage

_JUDGING_ROLES = ("falsifier", "reviewer", "operator")


class SpendView:
    """The money, tokens and calls of a scope. Each figure is queried when it is first asked for."""

    def __init__(self, db: sqlite3.Connection, scope: Scope) -> None:
        self._db = db
        self._scope = scope
        self._by_grouping: dict[Grouping, list[Spend]] = {}

    def by(self, grouping: Grouping) -> list[Spend]:
        """Return the metered calls, summed in groups, the dearest first."""
        if grouping not in self._by_grouping:
            self._by_grouping[grouping] = totals.spend(self._db, self._scope, grouping)
        return self._by_grouping[grouping]

    @cached_property
    def total(self) -> Spend:
        return Spend.total(self.by("role"))

    @cached_property
    def unmetered(self) -> list[UnmeteredUsage]:
        return unmetered.usage_by_link(self._db, self._scope)

    @property
    def unmetered_calls(self) -> int:
        return sum(usage.calls for usage in self.unmetered)

    @cached_property
    def unmetered_roles(self) -> set[str]:
        return unmetered.roles_in(self._db, self._scope)

    @property
    def has_unmetered_judges(self) -> bool:
        return not self.unmetered_roles.isdisjoint(_JUDGING_ROLES)

    @cached_property
    def losses(self) -> list[Spend]:
        """The calls that gave no usable answer, summed by cause, the dearest first."""
        return [group for group in totals.spend(self._db, self._scope, "loss") if group.key]

    @cached_property
    def daily(self) -> list[DailySpend]:
        return totals.daily_spend(self._db, self._scope)

    @cached_property
    def over_time(self) -> list[SpendPoint]:
        return spend_history.over_time(self._db, self._scope)


def count_unmetered(db: sqlite3.Connection, scope: Scope) -> int:
    """Count the calls in a scope that no sum of money includes."""
    return SpendView(db, scope).unmetered_calls
