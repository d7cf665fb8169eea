"""Standing caps, which outlive a run, and finding every cap that binds one."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from harness.ledger import accounts, schedules
from harness.ledger.accounts import Cap

Period = Literal["day", "week", "month"]

SPENT_AND_HELD = "coalesce(sum(cost_nanos), 0), coalesce(sum(iif(basis = 'held', reserved_nanos, 0)), 0)"
_ENTRIES = """FROM attempts JOIN runs ON runs.id = run_id WHERE runs.book = 'real' AND reserved_at >= :since
              AND (:task IS NULL OR (kind = 'research' AND task = :task))"""


@dataclass(frozen=True)
class Budget:
    task: str | None
    period: Period | None
    limit: int

    @property
    def id(self) -> str:
        return f"standing:{self.period or 'total'}:{self.task or ''}"

    @property
    def name(self) -> str:
        scope = "the task's" if self.task else "the"
        return f"{scope} standing cap" + (f" for this {self.period}" if self.period else "")

    def span(self, now: datetime) -> tuple[datetime, datetime | None]:
        """The period that holds `now`, in UTC. A week starts on Monday."""
        day = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        if self.period == "day":
            return day, day + timedelta(days=1)
        if self.period == "week":
            return (monday := day - timedelta(days=day.weekday())), monday + timedelta(weeks=1)
        if self.period == "month":
            return (first := day.replace(day=1)), (first + timedelta(days=31)).replace(day=1)
        return datetime.fromtimestamp(0, UTC), None


@dataclass(frozen=True)
class CapBalance:
    budget: Budget
    cap: Cap
    assumed: int
    turns_over: datetime | None


def put(db: sqlite3.Connection, budget: Budget) -> None:
    remove(db, budget)
    db.execute("INSERT INTO budgets VALUES (?, ?, ?, ?)", (budget.id, *vars(budget).values()))


def remove(db: sqlite3.Connection, budget: Budget) -> bool:
    """Its running totals go too: they are summed again from the entries if it comes back."""
    db.execute("DELETE FROM holds WHERE cap_id IN (SELECT id FROM caps WHERE budget_id = ?)", (budget.id,))
    db.execute("DELETE FROM caps WHERE budget_id = ?", (budget.id,))
    return db.execute("DELETE FROM budgets WHERE id = ?", (budget.id,)).rowcount > 0


def balances(db: sqlite3.Connection) -> list[CapBalance]:
    found = []
    now = datetime.now(UTC)
    for budget in every(db):
        start, end = budget.span(now)
        query = f"SELECT coalesce(sum(cost_nanos), 0) {_ENTRIES} AND basis = 'assumed'"
        [assumed] = db.execute(query, {"since": start.timestamp(), "task": budget.task}).fetchone()
        found.append(CapBalance(budget, accounts.read_cap(db, _current_cap(db, budget, now)), assumed, end))
    return found


def recount(db: sqlite3.Connection) -> None:
    for budget in every(db):
        put(db, budget)


def by_the_entries(db: sqlite3.Connection) -> dict[str, tuple[int, int]]:
    """What is spent and held under each standing cap's current period, by its cap's id."""
    found = {}
    now = datetime.now(UTC)
    for budget in every(db):
        start = budget.span(now)[0]
        sums = db.execute(
            f"SELECT {SPENT_AND_HELD} {_ENTRIES}", {"since": start.timestamp(), "task": budget.task}
        )
        found[f"{budget.id}:{start.date()}"] = tuple(sums.fetchone())
    return found


def caps_binding(db: sqlite3.Connection, run_id: str) -> list[str]:
    """The longest lived first."""
    query = "SELECT kind, book, task, schedule_id FROM runs WHERE id = ?"
    kind, book, task, schedule_id = db.execute(query, (run_id,)).fetchone()
    query = "SELECT task, period, limit_nanos FROM budgets WHERE task IS NULL OR task = ?"
    rows = db.execute(query, (task if kind == "research" else None,)).fetchall() if book == "real" else []
    return [
        *([schedules.cap_id(schedule_id)] if schedule_id else []),
        *(_current_cap(db, Budget(*row), datetime.now(UTC)) for row in rows),
        accounts.run_cap_id(run_id),
    ]


def binding(db: sqlite3.Connection, run_id: str) -> list[Cap]:
    return [accounts.read_cap(db, cap) for cap in caps_binding(db, run_id)]


def tightest_cap(db: sqlite3.Connection, run_id: str) -> Cap:
    return min(binding(db, run_id), key=lambda cap: cap.left)


def every(db: sqlite3.Connection) -> list[Budget]:
    query = "SELECT task, period, limit_nanos FROM budgets ORDER BY task, period"
    return [Budget(*row) for row in db.execute(query)]


def _current_cap(db: sqlite3.Connection, budget: Budget, now: datetime) -> str:
    """A period's cap begins with all that was spent or held in the period before it was set."""
    start = budget.span(now)[0]
    cap_id = f"{budget.id}:{start.date()}"
    if not db.execute("SELECT 1 FROM caps WHERE id = ?", (cap_id,)).fetchone():
        values = {"id": cap_id, "name": budget.name, "since": start.timestamp(), **vars(budget)}
        db.execute(
            f"INSERT INTO caps SELECT :id, :name, :limit, {SPENT_AND_HELD}, :budget {_ENTRIES}",
            values | {"budget": budget.id},
        )
        db.execute(f"INSERT INTO holds SELECT attempts.id, :id {_ENTRIES} AND basis = 'held'", values)
    return cap_id
