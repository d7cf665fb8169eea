"""Unmetered calls: those that an agent CLI makes on its own login, at a cost that we cannot see.

They are limited by count and by time, and are never added to any sum of money.
"""

import sqlite3
import time
from dataclasses import dataclass

from harness.ledger.accounts import CallLabel, Usage
from harness.ledger.scope import Scope

_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Allowance:
    """How many calls a provider may make, and for how long, in any 24 hours over the whole ledger."""

    calls: int
    seconds: float


@dataclass(frozen=True)
class Ticket:
    """Permission for one unmetered call."""

    id: int
    seconds: float
    """How long the call may take."""


@dataclass(frozen=True)
class UnmeteredUsage:
    """The sum of one link's unmetered calls. Tokens are as the CLI reported them, or None if it did not."""

    link: str
    calls: int
    seconds: float
    input_tokens: int | None
    output_tokens: int | None


def seconds_until_reset(db: sqlite3.Connection, provider: str, model: str) -> float:
    """Return how long it is until the subscription's limit lifts, or 0 if it has not been reached."""
    # A subscription may limit one model and not another.
    query = "SELECT max(rest_until) FROM unmetered_calls WHERE provider = ? AND model = ?"
    rest_until = db.execute(query, (provider, model)).fetchone()[0] or 0
    return max(rest_until - time.time(), 0)


def obstacle(db: sqlite3.Connection, provider: str, model: str, allowance: Allowance) -> str | None:
    """Say why no call to this link may start now, or return None if one may."""
    if seconds_left := seconds_until_reset(db, provider, model):
        moment = time.strftime("%Y-%m-%d %H:%M", time.localtime(time.time() + seconds_left))
        return f"its plan's limit is reached until {moment}"
    calls, seconds = _used_in_last_day(db, provider)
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
    """Record the start of a call. Returns its ticket, or the reason why it may not start.

    Until the call ends, it counts against the allowance for all the time that it may take.
    """
    refusal = obstacle(db, label.provider, label.model, allowance)
    if refusal:
        return refusal
    _, seconds_used = _used_in_last_day(db, label.provider)
    seconds = min(seconds, allowance.seconds - seconds_used)
    call_id = db.execute(
        """INSERT INTO unmetered_calls
               (run_id, step, role, provider, model, attempt, started_at, seconds, request, turn)
           VALUES (:run, :step, :role, :provider, :model, :attempt, :now, :seconds, :request, :turn)""",
        {**vars(label), "run": run_id, "now": time.time(), "seconds": seconds, "request": request},
    ).lastrowid
    assert call_id is not None
    return Ticket(call_id, seconds)


def end(
    db: sqlite3.Connection,
    ticket: Ticket,
    reply: bytes,
    answered_by: str | None,
    usage: Usage | None,
    rest_until: float | None,
) -> None:
    """Record the end of a call. `rest_until` is when the subscription's limit lifts, if it was reached."""
    input_tokens = usage.input_tokens if usage else None
    output_tokens = usage.output_tokens if usage else None
    db.execute(
        """UPDATE unmetered_calls SET seconds = ? - started_at, finished = 1, reply = ?, answered_by = ?,
                                      input_tokens = ?, output_tokens = ?, rest_until = ? WHERE id = ?""",
        (time.time(), reply, answered_by, input_tokens, output_tokens, rest_until, ticket.id),
    )


def usage_by_link(db: sqlite3.Connection, scope: Scope) -> list[UnmeteredUsage]:
    """Sum the unmetered calls in a scope for each link, the most used first."""
    query = f"""SELECT provider || ':' || model AS link, count(*) AS calls, total(seconds * finished),
                       sum(input_tokens), sum(output_tokens) FROM unmetered_calls
                WHERE {scope.condition("started_at")} GROUP BY link ORDER BY calls DESC, link"""
    return [UnmeteredUsage(*row) for row in db.execute(query, scope.parameters)]


def roles_in(db: sqlite3.Connection, scope: Scope) -> set[str]:
    """Return the roles that made an unmetered call in a scope."""
    query = f"SELECT DISTINCT role FROM unmetered_calls WHERE {scope.condition('started_at')}"
    return {role for (role,) in db.execute(query, scope.parameters)}


def steps_of_run(db: sqlite3.Connection, run_id: str) -> set[str]:
    """Return the steps in which a run made an unmetered call."""
    return {step for (step,) in db.execute("SELECT step FROM unmetered_calls WHERE run_id = ?", (run_id,))}


def any_in_run(db: sqlite3.Connection, run_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM unmetered_calls WHERE run_id = ?", (run_id,)).fetchone())


def _used_in_last_day(db: sqlite3.Connection, provider: str) -> tuple[int, float]:
    """Return a provider's calls and seconds over the last 24 hours."""
    query = "SELECT count(*), total(seconds) FROM unmetered_calls WHERE provider = ? AND started_at > ?"
    calls, seconds = db.execute(query, (provider, time.time() - _SECONDS_PER_DAY)).fetchone()
    return calls, seconds
