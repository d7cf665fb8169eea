"""The books: caps, reservations and settlements. Amounts are integer nano-dollars."""

import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

RunMode = Literal["real", "rehearsal"]
Basis = Literal["billed", "computed", "assumed", "released"]


@dataclass(frozen=True)
class Cap:
    id: str
    name: str
    limit: int
    spent: int = 0
    held: int = 0

    @property
    def kind(self) -> str:
        """call, run, schedule or standing."""
        return self.id.partition(":")[0]

    @property
    def left(self) -> int:
        """Once every open reservation is released."""
        return max(self.limit - self.spent, 0)

    @property
    def free(self) -> int:
        return max(self.left - self.held, 0)


@dataclass(frozen=True)
class CallLabel:
    """What a request is for."""

    step: str
    role: str
    provider: str
    model: str
    attempt: int


@dataclass(frozen=True)
class Usage:
    """Input includes cache reads and writes; output includes reasoning."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class Settlement:
    basis: Basis
    cost: int
    usage: Usage | None = None
    answered_by: str | None = None
    generation_id: str | None = None
    http_status: int | None = None
    reply: bytes | None = None


@dataclass(frozen=True)
class CapRefusal:
    cap: Cap
    final: bool
    """Whether it would not fit even if every open reservation were released."""


def run_cap_id(run_id: str) -> str:
    return f"run:{run_id}"


def set_cap(db: sqlite3.Connection, cap_id: str, name: str, limit: int) -> None:
    """What has been spent under it stays spent."""
    db.execute(
        """INSERT INTO caps (id, name, limit_nanos) VALUES (:id, :name, :limit)
           ON CONFLICT (id) DO UPDATE SET limit_nanos = :limit WHERE limit_nanos != :limit""",
        {"id": cap_id, "name": name, "limit": limit},
    )


def read_cap(db: sqlite3.Connection, cap_id: str) -> Cap:
    query = "SELECT id, name, limit_nanos, spent_nanos, held_nanos FROM caps WHERE id = ?"
    return Cap(*db.execute(query, (cap_id,)).fetchone())


def reserve(
    db: sqlite3.Connection,
    run_id: str,
    label: CallLabel,
    cap_ids: Sequence[str],
    amount: int,
    request: bytes,
) -> int | CapRefusal:
    """Hold `amount` against every cap, or against none. Gives the reservation's id."""
    caps = [read_cap(db, cap_id) for cap_id in cap_ids]
    if short := [cap for cap in caps if amount > cap.free]:
        tightest = min(short, key=lambda cap: cap.left)
        return CapRefusal(tightest, final=amount > tightest.left)
    reservation = db.execute(
        """INSERT INTO reservations (run_id, book, step, role, provider, model, attempt, reserved_nanos,
                                     reserved_at, schedule_id)
           VALUES (:run, (SELECT book FROM runs WHERE id = :run), :step, :role, :provider, :model, :attempt,
                   :amount, :now, (SELECT schedule_id FROM runs WHERE id = :run))""",
        {**vars(label), "run": run_id, "amount": amount, "now": time.time()},
    ).lastrowid
    assert reservation is not None
    db.execute("INSERT INTO transcripts (reservation_id, request) VALUES (?, ?)", (reservation, request))
    for cap in caps:
        db.execute("INSERT INTO holds VALUES (?, ?)", (reservation, cap.id))
        db.execute("UPDATE caps SET held_nanos = held_nanos + ? WHERE id = ?", (amount, cap.id))
    return reservation


def settle(db: sqlite3.Connection, reservation: int, settlement: Settlement) -> None:
    """Turn a hold into spend and store the raw reply. Settling twice counts once."""
    tokens = tuple(vars(settlement.usage).values()) if settlement.usage else (None,) * 4
    origin = (settlement.answered_by, settlement.generation_id, settlement.http_status)
    inserted = db.execute(
        "INSERT INTO settlements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        (reservation, settlement.basis, settlement.cost, *tokens, *origin, time.time()),
    )
    if not inserted.rowcount:
        return
    db.execute("UPDATE transcripts SET reply = ? WHERE reservation_id = ?", (settlement.reply, reservation))
    db.execute(
        """UPDATE caps SET spent_nanos = spent_nanos + :cost,
                           held_nanos = held_nanos - (SELECT reserved_nanos FROM reservations WHERE id = :id)
           WHERE id IN (SELECT cap_id FROM holds WHERE reservation_id = :id)""",
        {"id": reservation, "cost": settlement.cost},
    )
    db.execute("DELETE FROM holds WHERE reservation_id = ?", (reservation,))


def assume_open_holds(db: sqlite3.Connection, run_id: str) -> None:
    """Charge what a run left in flight: the provider may have billed it."""
    query = """SELECT DISTINCT id, reserved_nanos FROM holds JOIN reservations ON id = reservation_id
               WHERE run_id = ?"""
    for reservation, amount in db.execute(query, (run_id,)).fetchall():
        settle(db, reservation, Settlement("assumed", amount))
        write_off(db, [reservation], "interrupted", "it was in flight when the run ended")


def write_off(db: sqlite3.Connection, reservations: Sequence[int], cause: str, detail: str) -> None:
    """These bought nothing."""
    db.executemany(
        "INSERT OR IGNORE INTO losses VALUES (?, ?, ?)", [(r, cause, detail) for r in reservations]
    )


def average_call(db: sqlite3.Connection, run_id: str, role: str, provider: str, model: str) -> int | None:
    """What the role's recent calls to this model cost, retries included, in the same book as the run."""
    average: float | None = db.execute(
        """SELECT avg(cost) FROM (
               SELECT sum(cost_nanos) AS cost FROM (
                   SELECT run_id, step, cost_nanos FROM reservations JOIN settlements ON reservation_id = id
                   WHERE book = (SELECT book FROM runs WHERE id = ?) AND role = ? AND provider = ?
                         AND model = ? AND basis != 'released'
                   ORDER BY id DESC LIMIT 50
               ) GROUP BY run_id, step)""",
        (run_id, role, provider, model),
    ).fetchone()[0]
    return None if average is None else round(average)
