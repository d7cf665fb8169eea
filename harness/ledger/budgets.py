"""Standing budgets, which outlive a run, and the list of all caps that apply to a run.

A `Budget` is the user's rule, such as $5 a day. Each of its periods gets a row of its own in `caps`,
which is created when it is first needed.
"""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal

from harness.ledger import accounts, schedules
from harness.ledger.accounts import Cap

Period = Literal["day", "week", "month"]

SPENT_AND_HELD = "coalesce(sum(cost_nanos), 0), coalesce(sum(iif(basis = 'held', reserved_nanos, 0)), 0)"
"""Two SQL columns that sum rows of the `attempts` view."""

_FROM_ATTEMPTS_IN_PERIOD = """FROM attempts JOIN runs ON runs.id = run_id
    WHERE runs.book = 'real' AND reserved_at >= :since
          AND (:task IS NULL OR (kind = 'research' AND task = :task))"""
_LONGEST_MONTH = timedelta(days=31)


@dataclass(frozen=True)
class Budget:
    """A standing limit on real spending, as `harness budget set` makes it."""

    task: str | None
    """The task's folder. None if the limit covers everything."""
    period: Period | None
    """None if the limit covers the ledger's whole life."""
    limit: int

    @property
    def id(self) -> str:
        return f"standing:{self.period or 'total'}:{self.task or ''}"

    @property
    def name(self) -> str:
        """What messages call this budget's cap."""
        name = "the task's standing cap" if self.task else "the standing cap"
        return f"{name} for this {self.period}" if self.period else name

    def span(self, now: datetime) -> tuple[datetime, datetime | None]:
        """Return the start and end of the period that holds `now`, in UTC. A week starts on Monday."""
        today = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        if self.period == "day":
            return today, today + timedelta(days=1)
        if self.period == "week":
            monday = today - timedelta(days=today.weekday())
            return monday, monday + timedelta(weeks=1)
        if self.period == "month":
            first_day = today.replace(day=1)
            return first_day, (first_day + _LONGEST_MONTH).replace(day=1)
        return datetime.fromtimestamp(0, UTC), None

    def cap_id(self, now: datetime) -> str:
        """Return the id of the cap for the period that holds `now`."""
        start, _ = self.span(now)
        return f"{self.id}:{start.date()}"


@dataclass(frozen=True, kw_only=True)
class CapBalance:
    """How a budget stands in its current period."""

    budget: Budget
    cap: Cap
    assumed: int
    """The part of the spending that is assumed, for calls whose cost is unknown."""
    turns_over: datetime | None
    """When the next period starts."""


def every(db: sqlite3.Connection) -> list[Budget]:
    """List all standing budgets."""
    query = "SELECT task, period, limit_nanos FROM budgets ORDER BY task, period"
    return [Budget(*row) for row in db.execute(query)]


def put(db: sqlite3.Connection, budget: Budget) -> None:
    """Store a budget, in place of any with the same task and period."""
    remove(db, budget)
    db.execute(
        "INSERT INTO budgets VALUES (?, ?, ?, ?)", (budget.id, budget.task, budget.period, budget.limit)
    )


def remove(db: sqlite3.Connection, budget: Budget) -> bool:
    """Delete a budget and its caps. Returns whether there was one.

    If the budget is set again, its totals are summed afresh from the attempts.
    """
    db.execute("DELETE FROM holds WHERE cap_id IN (SELECT id FROM caps WHERE budget_id = ?)", (budget.id,))
    db.execute("DELETE FROM caps WHERE budget_id = ?", (budget.id,))
    return db.execute("DELETE FROM budgets WHERE id = ?", (budget.id,)).rowcount > 0


def recount(db: sqlite3.Connection) -> None:
    """Drop every budget's running totals, so that they are summed afresh when next needed."""
    for budget in every(db):
        put(db, budget)


def balances(db: sqlite3.Connection) -> list[CapBalance]:
    """Return how each budget stands in its current period."""
    now = datetime.now(UTC)
    return [_balance(db, budget, now) for budget in every(db)]


def _balance(db: sqlite3.Connection, budget: Budget, now: datetime) -> CapBalance:
    query = f"SELECT coalesce(sum(cost_nanos), 0) {_FROM_ATTEMPTS_IN_PERIOD} AND basis = 'assumed'"
    [assumed] = db.execute(query, _period_parameters(budget, now)).fetchone()
    cap = accounts.read_cap(db, _ensure_cap(db, budget, now))
    _, period_end = budget.span(now)
    return CapBalance(budget=budget, cap=cap, assumed=assumed, turns_over=period_end)


def sum_attempts(db: sqlite3.Connection) -> dict[str, tuple[int, int]]:
    """Sum what is spent and held in each budget's current period from the attempts, by the cap's id."""
    now = datetime.now(UTC)
    query = f"SELECT {SPENT_AND_HELD} {_FROM_ATTEMPTS_IN_PERIOD}"
    sums = {}
    for budget in every(db):
        spent, held = db.execute(query, _period_parameters(budget, now)).fetchone()
        sums[budget.cap_id(now)] = (spent, held)
    return sums


def caps_binding(db: sqlite3.Connection, run_id: str) -> list[str]:
    """List the ids of the caps that apply to a run: its schedule's, the standing ones, and last its own."""
    return _cap_ids(db, run_id, partial(_ensure_cap, db))


def _cap_ids(
    db: sqlite3.Connection, run_id: str, standing_cap_id: Callable[[Budget, datetime], str]
) -> list[str]:
    query = "SELECT kind, book, task, schedule_id FROM runs WHERE id = ?"
    kind, mode, task, schedule_id = db.execute(query, (run_id,)).fetchone()
    cap_ids = []
    if schedule_id:
        cap_ids.append(schedules.cap_id(schedule_id))
    if mode == "real":
        query = "SELECT task, period, limit_nanos FROM budgets WHERE task IS NULL OR task = ?"
        for row in db.execute(query, (task if kind == "research" else None,)).fetchall():
            cap_ids.append(standing_cap_id(Budget(*row), datetime.now(UTC)))
    cap_ids.append(accounts.run_cap_id(run_id))
    return cap_ids


def binding(db: sqlite3.Connection, run_id: str) -> list[Cap]:
    """List the caps that apply to a run. The run's own is the last."""
    return [accounts.read_cap(db, cap_id) for cap_id in caps_binding(db, run_id)]


def tightest_cap(db: sqlite3.Connection, run_id: str) -> Cap:
    """Return the cap with the least left, of those that apply to a run."""
    return min(binding(db, run_id), key=lambda cap: cap.left)


def peek_tightest_cap(db: sqlite3.Connection, run_id: str) -> Cap | None:
    """Like `tightest_cap`, but with no write. None if a standing cap has no row yet for this period."""
    cap_ids = _cap_ids(db, run_id, Budget.cap_id)
    if not all(db.execute("SELECT 1 FROM caps WHERE id = ?", (cap_id,)).fetchone() for cap_id in cap_ids):
        return None
    return min((accounts.read_cap(db, cap_id) for cap_id in cap_ids), key=lambda cap: cap.left)


def _ensure_cap(db: sqlite3.Connection, budget: Budget, now: datetime) -> str:
    """Return the id of the budget's cap for the current period, and create the cap if it is missing.

    A new cap starts with all that has already been spent or held in its period.
    """
    cap_id = budget.cap_id(now)
    if db.execute("SELECT 1 FROM caps WHERE id = ?", (cap_id,)).fetchone():
        return cap_id
    parameters = {
        **_period_parameters(budget, now),
        "id": cap_id,
        "name": budget.name,
        "limit": budget.limit,
        "budget": budget.id,
    }
    db.execute(
        f"INSERT INTO caps SELECT :id, :name, :limit, {SPENT_AND_HELD}, :budget {_FROM_ATTEMPTS_IN_PERIOD}",
        parameters,
    )
    db.execute(
        f"INSERT INTO holds SELECT attempts.id, :id {_FROM_ATTEMPTS_IN_PERIOD} AND basis = 'held'", parameters
    )
    return cap_id


def _period_parameters(budget: Budget, now: datetime) -> dict[str, object]:
    start, _ = budget.span(now)
    return {"since": start.timestamp(), "task": budget.task}
