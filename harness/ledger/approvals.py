"""Requests to run a costly step. Each covers one candidate and one command, at one price, once."""

import secrets
import sqlite3
import time
from dataclasses import dataclass, replace
from typing import Literal

State = Literal["pending", "approved", "denied", "expired", "used", "withdrawn"]


@dataclass(frozen=True)
class Approval:
    id: str
    candidate_id: str
    name: str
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
    withdraw(db, candidate_id)
    request = (secrets.token_hex(3), candidate_id, name, command, terms, price, reason, "pending")
    db.execute(
        "INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*request, time.time() + hours * 3600)
    )
    return _select(db, "id = ?", request[0])[0]


def covering(db: sqlite3.Connection, candidate_id: str, name: str, terms: str) -> Approval | None:
    clause = "candidate_id = ? AND name = ? AND terms = ? AND state NOT IN ('used', 'withdrawn')"
    return next(iter(_select(db, clause, candidate_id, name, terms)), None)


def latest_states(db: sqlite3.Connection, run_id: str) -> dict[str, State]:
    """By candidate."""
    found = _select(db, "candidate_id IN (SELECT id FROM candidates WHERE run_id = ?)", run_id)
    return {request.candidate_id: request.state for request in found}


def find(db: sqlite3.Connection, approval_id: str) -> Approval | None:
    return next(iter(_select(db, "id = ?", approval_id)), None)


def pending(db: sqlite3.Connection, run_id: str | None = None) -> list[Approval]:
    in_run = "EXISTS (SELECT 1 FROM candidates WHERE id = candidate_id AND run_id = coalesce(?, run_id))"
    return _select(db, f"state = 'pending' AND expires_at >= ? AND {in_run}", time.time(), run_id)


def answer(db: sqlite3.Connection, approval_id: str, state: Literal["approved", "denied"]) -> Approval | None:
    """Gives it as it now stands. A yes can be taken back until it is used."""
    if (found := find(db, approval_id)) and found.state in ("pending", "approved"):
        db.execute("UPDATE approvals SET state = ? WHERE id = ?", (state, approval_id))
    return find(db, approval_id)


def use(db: sqlite3.Connection, approval_id: str) -> bool:
    query = "UPDATE approvals SET state = 'used' WHERE id = ? AND state = 'approved'"
    return db.execute(query, (approval_id,)).rowcount > 0


def withdraw(db: sqlite3.Connection, candidate_id: str) -> None:
    query = (
        "UPDATE approvals SET state = 'withdrawn' WHERE candidate_id = ? AND state IN ('pending', 'approved')"
    )
    db.execute(query, (candidate_id,))


def _select(db: sqlite3.Connection, clause: str, *values: object) -> list[Approval]:
    found = (
        Approval(**row)
        for row in db.execute(f"SELECT * FROM approvals WHERE {clause} ORDER BY rowid", values)
    )
    return [
        replace(a, state="expired") if a.state == "pending" and a.expires_at < time.time() else a
        for a in found
    ]
