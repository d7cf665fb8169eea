"""Single calls, metered or not, with their prompts and raw replies."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from harness.ledger import requests
from harness.ledger.accounts import Basis
from harness.text import clean_text

NO_LIMIT = -1

_UNMETERED_PREFIX = "u"
_MAX_ID_DIGITS = 18  # a longer number may not fit SQLite's integers
_SHARED_COLUMNS = """run_id, step, turn, role, provider, model, attempt, answered_by, input_tokens,
                     output_tokens"""
_LATEST_CALLS = f"""
    SELECT CAST(id AS TEXT) AS id, {_SHARED_COLUMNS}, reserved_at AS at,
           settled_at - reserved_at AS seconds, basis, cost_nanos, reserved_nanos, fault, cache_read_tokens
    FROM attempts WHERE {{metered}}
    UNION ALL
    SELECT '{_UNMETERED_PREFIX}' || id, {_SHARED_COLUMNS}, started_at, seconds, 'unmetered',
           NULL, NULL, NULL, NULL
    FROM unmetered_calls WHERE {{unmetered}}
    ORDER BY at DESC LIMIT :limit"""


@dataclass(frozen=True, kw_only=True)
class CallRow:
    """One request to a provider, or one run of an unmetered agent CLI. A turn or a retry is another row."""

    id: str
    """The reservation's number, or "u" and a number for an unmetered call."""
    run_id: str
    step: str
    turn: int | None
    """None unless its role was asked in turns."""
    role: str
    provider: str
    model: str
    attempt: int
    answered_by: str | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    at: float
    """When the call began."""
    seconds: float | None
    basis: Basis | Literal["held", "unmetered"]
    cost_nanos: int | None
    """None if the call is in flight or unmetered."""
    reserved_nanos: int | None
    fault: str | None
    """Why the call gave no usable answer."""

    @property
    def link(self) -> str:
        return f"{self.provider}:{self.model}"


def list_calls(db: sqlite3.Connection, run_id: str, step: str = "", limit: int = NO_LIMIT) -> list[CallRow]:
    """List the latest calls of a step and the steps below it, oldest first. No step means the whole run."""
    condition = "run_id = :run"
    if step:  # "0" is the character after "/", so the range holds the steps below, and uses the index
        condition += " AND step >= :step AND step < :step || '0' AND (step = :step OR step > :step || '/')"
    query = _LATEST_CALLS.format(metered=condition, unmetered=condition)
    rows = db.execute(query, {"run": run_id, "step": step, "limit": limit}).fetchall()
    return [CallRow(**row) for row in reversed(rows)]


def list_steps(db: sqlite3.Connection, run_id: str, steps: Sequence[str]) -> list[CallRow]:
    """List all the calls of just these steps, oldest first."""
    condition = "run_id = :run AND step IN (SELECT value FROM json_each(:steps))"
    query = _LATEST_CALLS.format(metered=condition, unmetered=condition)
    rows = db.execute(query, {"run": run_id, "steps": json.dumps(steps), "limit": NO_LIMIT}).fetchall()
    return [CallRow(**row) for row in reversed(rows)]


def in_flight(db: sqlite3.Connection, run_id: str) -> list[CallRow]:
    """List a run's requests that have not ended, oldest first."""
    query = _LATEST_CALLS.format(
        metered="id IN (SELECT reservation_id FROM holds) AND +run_id = :run",
        unmetered="run_id = :run AND NOT finished",
    )
    rows = db.execute(query, {"run": run_id, "limit": NO_LIMIT}).fetchall()
    return [CallRow(**row) for row in reversed(rows)]


def latest_steps(db: sqlite3.Connection, run_id: str, limit: int) -> list[str]:
    """Name the steps of a run that were the last to make a call."""
    query = """SELECT step FROM (
                   SELECT step, reserved_at AS at FROM reservations WHERE run_id = :run
                   UNION ALL SELECT step, started_at FROM unmetered_calls WHERE run_id = :run
               ) GROUP BY step ORDER BY max(at) DESC LIMIT :limit"""
    return [step for (step,) in db.execute(query, {"run": run_id, "limit": limit})]


def find(db: sqlite3.Connection, call_id: str) -> CallRow | None:
    """Find a call by its id, which may be any text that a user typed."""
    number = call_id.removeprefix(_UNMETERED_PREFIX)
    if not (number.isascii() and number.isdigit() and len(number) <= _MAX_ID_DIGITS):
        return None
    if call_id.startswith(_UNMETERED_PREFIX):
        query = _LATEST_CALLS.format(metered="0", unmetered="id = :id")
    else:
        query = _LATEST_CALLS.format(metered="id = :id", unmetered="0")
    row = db.execute(query, {"id": int(number), "limit": 1}).fetchone()
    return CallRow(**row) if row else None


def read_request(db: sqlite3.Connection, call: CallRow) -> str | None:
    """Read a request as it was sent. None if it has been pruned."""
    if call.basis != "unmetered":
        request = requests.read(db, int(call.id))
    else:
        query = "SELECT request FROM unmetered_calls WHERE id = ?"
        [request] = db.execute(query, (int(call.id.removeprefix(_UNMETERED_PREFIX)),)).fetchone()
    return None if request is None else clean_text(request)


def read_reply(db: sqlite3.Connection, call: CallRow) -> str | None:
    """Read a raw reply. None if there was none, or if it has been pruned."""
    if call.basis == "unmetered":
        query = "SELECT reply FROM unmetered_calls WHERE id = ?"
    else:
        query = "SELECT reply FROM transcripts WHERE reservation_id = ?"
    row = db.execute(query, (int(call.id.removeprefix(_UNMETERED_PREFIX)),)).fetchone()
    return clean_text(row[0]) if row and row[0] is not None else None
