"""Replacing an assumed cost with the true one, and checking the running totals against the entries."""

import sqlite3
import time
from dataclasses import dataclass

from harness.ledger import accounts, budgets, schedules
from harness.ledger.views import TOTAL_KEYS, TOTAL_SUMS


@dataclass(frozen=True)
class Assumed:
    id: int
    run_id: str
    schedule_id: int | None
    provider: str
    generation_id: str | None
    cost_nanos: int


def still_assumed(db: sqlite3.Connection) -> list[Assumed]:
    query = """SELECT id, run_id, schedule_id, provider, generation_id, cost_nanos FROM attempts
               WHERE id IN (SELECT reservation_id FROM settlements WHERE basis = 'assumed')
                     AND basis = 'assumed' AND book = 'real'"""
    return [Assumed(*row) for row in db.execute(query)]


def correct(db: sqlite3.Connection, call: Assumed, cost: int, tokens: tuple[int | None, int | None]) -> None:
    """The settlement stays as it was. Correcting twice counts once."""
    query = "INSERT OR IGNORE INTO corrections VALUES (?, ?, ?, ?, ?)"
    if db.execute(query, (call.id, cost, *tokens, time.time())).rowcount:
        caps = (accounts.run_cap_id(call.run_id), schedules.cap_id(call.schedule_id or 0))
        db.execute(
            "UPDATE caps SET spent_nanos = spent_nanos + ? WHERE id IN (?, ?)",
            (cost - call.cost_nanos, *caps),
        )
        budgets.recount(db)


def discrepancies(db: sqlite3.Connection) -> list[str]:
    found = []
    true = budgets.by_the_entries(db)
    for cap_id in ("'run:' || run_id", "'schedule:' || schedule_id"):
        query = f"SELECT {cap_id}, {budgets.SPENT_AND_HELD} FROM attempts GROUP BY 1"
        true |= {row[0]: tuple(row[1:]) for row in db.execute(query)}
    for cap_id, *kept in db.execute("SELECT id, spent_nanos, held_nanos FROM caps"):
        if (cap_id in true or cap_id.startswith(("run:", "schedule:"))) and tuple(kept) != (
            due := true.get(cap_id, (0, 0))
        ):
            found.append(
                f"{cap_id} has {tuple(kept)} nano-dollars spent and held, and its entries have {due}"
            )
    keys = ", ".join(TOTAL_KEYS)
    sums = " OR ".join(f"sum(sign * {column})" for column in TOTAL_SUMS)
    columns = ", ".join((*TOTAL_KEYS, *TOTAL_SUMS))
    query = f"""SELECT DISTINCT run_id FROM (SELECT 1 AS sign, {columns} FROM totals
                    UNION ALL SELECT -1, {columns} FROM attempt_totals) GROUP BY {keys} HAVING {sums}"""
    return found + [
        f"the report's totals for run {run_id} differ from its entries" for (run_id,) in db.execute(query)
    ]
