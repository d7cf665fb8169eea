"""Requests for the user's approval of a costly step.

An approval covers one candidate and one command, at one price, and can be used once.
"""

import secrets
import sqlite3
import time
from dataclasses import dataclass, replace
from typing import Literal

State = Literal["pending", "approved", "denied", "expired", "used", "withdrawn"]

_ID_BYTES = 3
_SECONDS_PER_HOUR = 3600


@dataclass(frozen=True, kw_only=True)
class Approval:
    """A request to run a costly step on a candidate, and the state of the user's answer."""

    id: str
    candidate_id: str
    name: str
    """The costly step's name in the task file."""
    command: str
    terms: str
    """A fingerprint of the step's settings, and of the files that its command names."""
    price_nanos: int
    reason: str
    state: State
    expires_at: float


def file(
    db: sqlite3.Connection,
    candidate_id: str,
    name: str,
    command: str,
    terms: str,
    price: int,
    reason: str,
    hours: float,
) -> Approval:
    """Create a pending request that expires after `hours`. It replaces the candidate's open requests."""
    withdraw(db, candidate_id)
    approval_id = secrets.token_hex(_ID_BYTES)
    expires_at = time.time() + hours * _SECONDS_PER_HOUR
    db.execute(
        "INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, 'pending', ?)",
        (approval_id, candidate_id, name, command, terms, price, reason, expires_at),
    )
    [approval] = _select(db, "id = ?", approval_id)
    return approval


def covering(db: sqlite3.Connection, candidate_id: str, name: str, terms: str) -> Approval | None:
    """Find the request for this candidate, step and terms that has been neither used nor withdrawn."""
    condition = "candidate_id = ? AND name = ? AND terms = ? AND state NOT IN ('used', 'withdrawn')"
    return _select_first(db, condition, candidate_id, name, terms)


def latest_states(db: sqlite3.Connection, run_id: str) -> dict[str, State]:
    """Return the state of each candidate's latest request in a run, by the candidate's id."""
    requests = _select(db, "candidate_id IN (SELECT id FROM candidates WHERE run_id = ?)", run_id)
    return {request.candidate_id: request.state for request in requests}


def find(db: sqlite3.Connection, approval_id: str) -> Approval | None:
    return _select_first(db, "id = ?", approval_id)


def pending(db: sqlite3.Connection, run_id: str | None = None) -> list[Approval]:
    """List the requests that wait for an answer, in one run or in all."""
    in_run = "EXISTS (SELECT 1 FROM candidates WHERE id = candidate_id AND run_id = coalesce(?, run_id))"
    return _select(db, f"state = 'pending' AND expires_at >= ? AND {in_run}", time.time(), run_id)


def answer(db: sqlite3.Connection, approval_id: str, state: Literal["approved", "denied"]) -> Approval | None:
    """Record the user's answer, and return the request as it then stands.

    An approval can be taken back until it is used.
    """
    request = find(db, approval_id)
    if request and request.state in ("pending", "approved"):
        db.execute("UPDATE approvals SET state = ? WHERE id = ?", (state, approval_id))
    return find(db, approval_id)


def use(db: sqlite3.Connection, approval_id: str) -> bool:
    """Mark an approval as used. Returns False if it no longer stands."""
    query = "UPDATE approvals SET state = 'used' WHERE id = ? AND state = 'approved'"
    return db.execute(query, (approval_id,)).rowcount > 0


def withdraw(db: sqlite3.Connection, candidate_id: str) -> None:
    """Withdraw a candidate's requests that are pending, or approved but unused."""
    query = """UPDATE approvals SET state = 'withdrawn'
               WHERE candidate_id = ? AND state IN ('pending', 'approved')"""
    db.execute(query, (candidate_id,))


def _select(db: sqlite3.Connection, condition: str, *values: object) -> list[Approval]:
    rows = db.execute(f"SELECT * FROM approvals WHERE {condition} ORDER BY rowid", values)
    return [_with_expiry(Approval(**row)) for row in rows]


def _select_first(db: sqlite3.Connection, condition: str, *values: object) -> Approval | None:
    requests = _select(db, condition, *values)
    return requests[0] if requests else None


def _with_expiry(request: Approval) -> Approval:
    """Mark a pending request as expired if its time has passed. That state is never stored."""
    if request.state == "pending" and request.expires_at < time.time():
        return replace(request, state="expired")
    return request
