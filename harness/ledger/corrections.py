"""Replacing the assumed cost of a call with its true cost, once the provider has stated that."""

import sqlite3
import time
from dataclasses import dataclass

from harness.ledger import accounts, budgets, schedules


@dataclass(frozen=True, kw_only=True)
class AssumedCall:
    """A real call whose cost is unknown, and which was therefore charged at its worst case."""

    id: int
    run_id: str
    schedule_id: int | None
    provider: str
    generation_id: str | None
    """The provider's id for the call, if it gave one."""
    cost_nanos: int


def assumed_calls(db: sqlite3.Connection) -> list[AssumedCall]:
    """List the real calls whose assumed cost has not been corrected."""
    # The subquery lets SQLite use the index of assumed settlements.
    query = """SELECT id, run_id, schedule_id, provider, generation_id, cost_nanos FROM attempts
               WHERE id IN (SELECT reservation_id FROM settlements WHERE basis = 'assumed')
                     AND basis = 'assumed' AND book = 'real'"""
    return [AssumedCall(**row) for row in db.execute(query)]


def correct(
    db: sqlite3.Connection,
    call: AssumedCall,
    *,
    cost: int,
    input_tokens: int | None,
    output_tokens: int | None,
) -> None:
    """Record a call's true cost, and update every cap that it counts towards.

    The settlement stays as it was. Correcting twice counts once.
    """
    cursor = db.execute(
        "INSERT OR IGNORE INTO corrections VALUES (?, ?, ?, ?, ?)",
        (call.id, cost, input_tokens, output_tokens, time.time()),
    )
    if not cursor.rowcount:
        return
    db.execute(
        "UPDATE caps SET spent_nanos = spent_nanos + ? WHERE id IN (?, ?)",
        (cost - call.cost_nanos, accounts.run_cap_id(call.run_id), schedules.cap_id(call.schedule_id or 0)),
    )
    budgets.recount(db)
