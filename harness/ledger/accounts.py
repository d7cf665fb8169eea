"""Caps, reservations and settlements: the accounts that keep a run under its caps.

Before a request is sent, `reserve` holds its worst-case cost against every cap that applies. Afterwards,
`settle` replaces the hold with the true cost. Amounts are integer nano-dollars.
"""

import json
import sqlite3
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.ledger import requests

RunMode = Literal["real", "rehearsal"]
"""Whether a run's money is real or simulated. The ledger stores this in its `book` columns."""

Basis = Literal["billed", "computed", "assumed", "released"]
"""How a cost is known: the provider stated it, we computed it from tokens, we assumed the worst case,
or the request cost nothing and its hold was released."""

_CALLS_IN_AVERAGE = 50


@dataclass(frozen=True)
class Cap:
    """A limit on spending, with what has been spent under it and what is held for requests in flight."""

    id: str
    name: str
    limit: int
    spent: int = 0
    held: int = 0

    @property
    def kind(self) -> str:
        """What the cap applies to: call, run, schedule or standing."""
        return self.id.partition(":")[0]

    @property
    def left(self) -> int:
        """What could still be spent if every open reservation were released."""
        return max(self.limit - self.spent, 0)

    @property
    def free(self) -> int:
        """What can be reserved now."""
        return max(self.left - self.held, 0)


@dataclass(frozen=True)
class CallLabel:
    """Which step, role and link a request belongs to."""

    step: str
    role: str
    provider: str
    model: str
    attempt: int
    turn: int | None = None
    """Its number within a call that works in turns."""


@dataclass(frozen=True)
class Usage:
    """The tokens that a request used. Input includes cache reads and writes; output includes reasoning."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class Settlement:
    """What a request cost, how that is known, and what the provider replied."""

    basis: Basis
    cost: int
    usage: Usage | None = None
    answered_by: str | None = None
    """The provider's own name for the model that answered."""
    generation_id: str | None = None
    """The provider's id for the request, by which its cost can be looked up later."""
    http_status: int | None = None
    reply: bytes | None = None


@dataclass(frozen=True)
class CapRefusal:
    """A reservation that was refused, with the tightest cap that had no room for it."""

    cap: Cap
    final: bool
    """Whether the amount would not fit even if every open reservation were released."""


def run_cap_id(run_id: str) -> str:
    return f"run:{run_id}"


def set_cap(db: sqlite3.Connection, cap_id: str, name: str, limit: int) -> None:
    """Create a cap, or change its limit. What has been spent under it stays spent."""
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
    """Hold `amount` against all of the caps, or against none. Returns the reservation's id or the refusal."""
    caps = [read_cap(db, cap_id) for cap_id in cap_ids]
    caps_without_room = [cap for cap in caps if amount > cap.free]
    if caps_without_room:
        tightest = min(caps_without_room, key=lambda cap: cap.left)
        return CapRefusal(tightest, final=amount > tightest.left)

    reservation_id = db.execute(
        """INSERT INTO reservations (run_id, book, step, role, provider, model, attempt, reserved_nanos,
                                     reserved_at, schedule_id, turn)
           VALUES (:run, (SELECT book FROM runs WHERE id = :run), :step, :role, :provider, :model, :attempt,
                   :amount, :now, (SELECT schedule_id FROM runs WHERE id = :run), :turn)""",
        {**vars(label), "run": run_id, "amount": amount, "now": time.time()},
    ).lastrowid
    assert reservation_id is not None
    requests.store(db, reservation_id, request)
    for cap in caps:
        db.execute("INSERT INTO holds VALUES (?, ?)", (reservation_id, cap.id))
        db.execute("UPDATE caps SET held_nanos = held_nanos + ? WHERE id = ?", (amount, cap.id))
    return reservation_id


def record_generation(db: sqlite3.Connection, reservation_id: int, generation_id: str) -> None:
    """Store the provider's id for a request that is still in flight."""
    db.execute("INSERT OR IGNORE INTO generations VALUES (?, ?)", (reservation_id, generation_id))


def settle(db: sqlite3.Connection, reservation: int, settlement: Settlement) -> None:
    """Replace a reservation's hold with its cost, and store the raw reply. Settling twice counts once."""
    if not _insert_settlement(db, reservation, settlement):
        return
    db.execute("UPDATE transcripts SET reply = ? WHERE reservation_id = ?", (settlement.reply, reservation))
    db.execute(
        """UPDATE caps SET spent_nanos = spent_nanos + :cost,
                           held_nanos = held_nanos - (SELECT reserved_nanos FROM reservations WHERE id = :id)
           WHERE id IN (SELECT cap_id FROM holds WHERE reservation_id = :id)""",
        {"id": reservation, "cost": settlement.cost},
    )
    db.execute("DELETE FROM holds WHERE reservation_id = ?", (reservation,))


def _insert_settlement(db: sqlite3.Connection, reservation_id: int, settlement: Settlement) -> bool:
    """Add the settlement's row. Returns False if the reservation already has one."""
    usage = settlement.usage
    cursor = db.execute(
        "INSERT INTO settlements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        (
            reservation_id,
            settlement.basis,
            settlement.cost,
            usage.input_tokens if usage else None,
            usage.output_tokens if usage else None,
            usage.cache_read_tokens if usage else None,
            usage.cache_write_tokens if usage else None,
            settlement.answered_by,
            settlement.generation_id,
            settlement.http_status,
            time.time(),
        ),
    )
    return cursor.rowcount > 0


def assume_open_holds(db: sqlite3.Connection, run_id: str) -> None:
    """Charge the worst case for each request that a run left in flight, since it may have been billed."""
    query = """SELECT DISTINCT id, reserved_nanos, generation_id
               FROM holds JOIN reservations ON id = holds.reservation_id
               LEFT JOIN generations ON id = generations.reservation_id WHERE run_id = ?"""
    for reservation_id, amount, generation_id in db.execute(query, (run_id,)).fetchall():
        settle(db, reservation_id, Settlement("assumed", amount, generation_id=generation_id))
        write_off(db, [reservation_id], "interrupted", "it was in flight when the run ended")


def write_off(db: sqlite3.Connection, reservations: Sequence[int], cause: str, detail: str) -> None:
    """Mark requests as having given no usable answer, so that reports show their cost as lost."""
    rows = [(reservation_id, cause, detail) for reservation_id in reservations]
    db.executemany("INSERT OR IGNORE INTO losses VALUES (?, ?, ?)", rows)


def average_call(
    db: sqlite3.Connection, run_id: str, role: str, provider: str, model: str, under_way: Collection[str]
) -> int | None:
    """Return the mean cost of a role's recent calls to a model, with all their turns and retries.

    It is None if the role has ended none. `under_way` has the steps of this run whose calls have not ended.
    A real run looks only at real calls, and a rehearsal only at rehearsed ones.
    """
    is_paid = "role = :role AND provider = :provider AND model = :model AND basis != 'released'"
    average: float | None = db.execute(
        f"""SELECT avg((
                SELECT sum(coalesce(corrections.cost_nanos, settlements.cost_nanos))
                FROM reservations INDEXED BY reservations_by_step
                JOIN settlements ON settlements.reservation_id = id
                LEFT JOIN corrections ON corrections.reservation_id = id
                WHERE run_id = recent.run_id AND step = recent.step AND {is_paid}))
            FROM (
                SELECT DISTINCT run_id, step FROM reservations AS request
                JOIN settlements ON reservation_id = id
                WHERE book = (SELECT book FROM runs WHERE id = :run) AND {is_paid} AND CASE run_id
                    WHEN :run THEN step NOT IN (SELECT value FROM json_each(:under_way))
                    ELSE (SELECT status NOT IN ('running', 'interrupted') FROM runs WHERE id = request.run_id)
                         OR EXISTS (SELECT 1 FROM steps WHERE run_id = request.run_id AND name = request.step)
                    END
                ORDER BY id DESC LIMIT {_CALLS_IN_AVERAGE}
            ) AS recent""",
        {
            "run": run_id,
            "role": role,
            "provider": provider,
            "model": model,
            "under_way": json.dumps(list(under_way)),
        },
    ).fetchone()[0]
    return None if average is None else round(average)
