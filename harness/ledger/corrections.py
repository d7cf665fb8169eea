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
    model: str
    generation_id: str | None
    """The provider's id for the call, if it gave one."""
    reserved_nanos: int
    cost_nanos: int


@dataclass(frozen=True, kw_only=True)
class Correction:
    """What the provider says that an assumed call really cost."""

    call: AssumedCall
    cost: int
    input_tokens: int | None
    output_tokens: int | None


def assumed_calls(db: sqlite3.Connection, run_id: str | None = None) -> list[AssumedCall]:
    """List the real calls whose assumed cost has not been corrected, of one run or of all, oldest first."""
    # The subquery lets SQLite use the index of assumed settlements.
    query = """SELECT id, run_id, schedule_id, provider, model, generation_id, reserved_nanos, cost_nanos
               FROM attempts WHERE id IN (SELECT reservation_id FROM settlements WHERE basis = 'assumed')
                   AND basis = 'assumed' AND book = 'real' AND (:run IS NULL OR +run_id = :run)
               ORDER BY id"""
    return [AssumedCall(**row) for row in db.execute(query, {"run": run_id})]


def correct(db: sqlite3.Connection, correction: Correction, call_cap_id: str | None = None) -> bool:
    """Record a call's true cost, and update every cap that it counts towards.

    `call_cap_id` is the cap of its route, if that is still in use. The settlement stays as it was.
    Correcting twice counts once, and the second time returns False.
    """
    call = correction.call
    cursor = db.execute(
        "INSERT OR IGNORE INTO corrections VALUES (?, ?, ?, ?, ?)",
        (call.id, correction.cost, correction.input_tokens, correction.output_tokens, time.time()),
    )
    if not cursor.rowcount:
        return False
    cap_ids = (accounts.run_cap_id(call.run_id), schedules.cap_id(call.schedule_id or 0), call_cap_id)
    db.execute(
        "UPDATE caps SET spent_nanos = spent_nanos + ? WHERE id IN (?, ?, ?)",
        (correction.cost - call.cost_nanos, *cap_ids),
    )
    budgets.recount(db)
    return True
