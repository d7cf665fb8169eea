"""How the standing caps stand, and how many calls were outside them."""

import sqlite3
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from harness.ledger import budgets
from harness.ledger.budgets import Budget, CapBalance
from harness.ledger.scope import Scope, runs_in
from harness.reports.views.spend import count_unmetered


class StandingCap(NamedTuple):
    """A standing cap in its current period."""

    balance: CapBalance
    unmetered_calls: int
    """Those of the runs that it covers."""


def read_standing_caps(db: sqlite3.Connection) -> list[StandingCap]:
    return [StandingCap(balance, _unmetered_calls(db, balance.budget)) for balance in budgets.balances(db)]


def _unmetered_calls(db: sqlite3.Connection, budget: Budget) -> int:
    start, _ = budget.span(datetime.now(UTC))
    scope = Scope(task=budget.task, since=start.timestamp())
    if not budget.task:
        return count_unmetered(db, scope)
    # A task's cap does not cover pair work in the same folder.
    searches = [run for run in runs_in(db, scope) if run.kind == "research"]
    return sum(count_unmetered(db, replace(scope, run_id=run.id)) for run in searches)
