"""Calls that no gate can meter. They are counted and timed, and never mix with money."""

import sqlite3
import time
from dataclasses import dataclass

from harness.ledger.accounts import CallLabel, Usage
from harness.ledger.scope import Scope

_DAY = 86_400


@dataclass(frozen=True)
class Allowance:
    """For any 24 hours, over the whole ledger."""

    calls: int
    seconds: float


@dataclass(frozen=True)
class Ticket:
    id: int
    seconds: float


@dataclass(frozen=True)
class Tally:
    link: str
    calls: int
    seconds: float
    input_tokens: int | None
    output_tokens: int | None


def obstacle(db: sqlite3.Connection, provider: str, model: str, allowance: Allowance) -> str | None:
    """Why no call may start now, if that is so. A plan may limit one model and not another."""
    query = "SELECT max(rest_until) FROM unmetered_calls WHERE provider = ? AND model = ?"
    if (until := db.execute(query, (provider, model)).fetchone()[0] or 0) > time.time():
        return f"its plan's limit is reached until {time.strftime('%Y-%m-%d %H:%M', time.localtime(until))}"
    calls, seconds = _used(db, provider)
    if calls >= allowance.calls:
        return f"it has used its max_calls, {allowance.calls:,} in 24 hours"
    if seconds >= allowance.seconds:
        return f"it has used its max_minutes, {allowance.seconds / 60:g} in 24 hours"
    return None


def begin(
    db: sqlite3.Connection,
    run_id: str,
    label: CallLabel,
    allowance: Allowance,
    seconds: float,
    request: bytes,
) -> Ticket | str:
    """Or the obstacle. The call counts for all the time that it may take, until it ends."""
    if found := obstacle(db, label.provider, label.model, allowance):
        return found
    seconds = min(seconds, allowance.seconds - _used(db, label.provider)[1])
    call = db.execute(
        """INSERT INTO unmetered_calls
               (run_id, step, role, provider, model, attempt, started_at, seconds, request)
           VALUES (:run, :step, :role, :provider, :model, :attempt, :now, :seconds, :request)""",
        {**vars(label), "run": run_id, "now": time.time(), "seconds": seconds, "request": request},
    ).lastrowid
    assert call is not None
    return Ticket(call, seconds)


def end(
    db: sqlite3.Connection,
    ticket: Ticket,
    reply: bytes,
    answered_by: str | None,
    usage: Usage | None,
    rest_until: float | None,
) -> None:
    tokens = (usage.input_tokens, usage.output_tokens) if usage else (None, None)
    db.execute(
        """UPDATE unmetered_calls SET seconds = ? - started_at, finished = 1, reply = ?, answered_by = ?,
                                      input_tokens = ?, output_tokens = ?, rest_until = ? WHERE id = ?""",
        (time.time(), reply, answered_by, *tokens, rest_until, ticket.id),
    )


def tallies(db: sqlite3.Connection, scope: Scope) -> list[Tally]:
    """Tokens are as the CLIs reported them, and None if none did."""
    query = f"""SELECT provider || ':' || model AS link, count(*) AS calls, total(seconds * finished),
                       sum(input_tokens), sum(output_tokens) FROM unmetered_calls
                WHERE {scope.within("started_at")} GROUP BY link ORDER BY calls DESC, link"""
    return [Tally(*row) for row in db.execute(query, vars(scope))]


def _used(db: sqlite3.Connection, provider: str) -> tuple[int, float]:
    query = "SELECT count(*), total(seconds) FROM unmetered_calls WHERE provider = ? AND started_at > ?"
    calls, seconds = db.execute(query, (provider, time.time() - _DAY)).fetchone()
    return calls, seconds
