"""Checking the ledger's running totals against the single attempts that they sum."""

import sqlite3

from harness.ledger import budgets
from harness.ledger.views import TOTAL_KEYS, TOTAL_SUMS


def discrepancies(db: sqlite3.Connection) -> list[str]:
    """Describe each running total that differs from the sum of its attempts."""
    return [*_cap_discrepancies(db), *_report_discrepancies(db)]


def _cap_discrepancies(db: sqlite3.Connection) -> list[str]:
    sums = budgets.sum_attempts(db)
    for cap_id_sql in ("'run:' || run_id", "'schedule:' || schedule_id"):
        query = f"SELECT {cap_id_sql}, {budgets.SPENT_AND_HELD} FROM attempts GROUP BY 1"
        for cap_id, spent, held in db.execute(query):
            sums[cap_id] = (spent, held)

    messages = []
    for cap_id, spent, held in db.execute("SELECT id, spent_nanos, held_nanos FROM caps"):
        if cap_id not in sums and not cap_id.startswith(("run:", "schedule:")):
            continue  # a single call's cap, or a standing cap for a past period
        stored = (spent, held)
        expected = sums.get(cap_id, (0, 0))
        if stored != expected:
            messages.append(
                f"{cap_id} has {stored} nano-dollars spent and held, and its entries have {expected}"
            )
    return messages


def _report_discrepancies(db: sqlite3.Connection) -> list[str]:
    """Subtract the attempts from the `totals` table, and describe each run for which something is left."""
    keys = ", ".join(TOTAL_KEYS)
    columns = ", ".join((*TOTAL_KEYS, *TOTAL_SUMS))
    any_difference = " OR ".join(f"sum(sign * {column})" for column in TOTAL_SUMS)
    query = f"""SELECT DISTINCT run_id FROM (
                    SELECT 1 AS sign, {columns} FROM totals UNION ALL SELECT -1, {columns} FROM attempt_totals
                ) GROUP BY {keys} HAVING {any_difference}"""
    return [
        f"the report's totals for run {run_id} differ from its entries" for (run_id,) in db.execute(query)
    ]
