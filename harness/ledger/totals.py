"""Sums over the books, for reports."""

import sqlite3
from dataclasses import dataclass
from typing import Literal

from harness.ledger.accounts import Book

Grouping = Literal["role", "model", "provider", "run", "day"]

_KEYS: dict[Grouping, str] = {
    "role": "role",
    "model": "model",
    "provider": "provider",
    "run": "run_id",
    "day": "date(reserved_at, 'unixepoch')",
}


@dataclass(frozen=True)
class Spend:
    key: str
    calls: int
    cost: int
    billed: int
    computed: int
    assumed: int
    held: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int


@dataclass(frozen=True)
class FailureCount:
    role: str
    link: str
    kind: str
    count: int
    latest: str


def spend(db: sqlite3.Connection, by: Grouping, book: Book, run_id: str | None = None) -> list[Spend]:
    """Dearest first. Every attempt counts as a call, whatever it cost."""
    rows = db.execute(
        f"""SELECT {_KEYS[by]} AS key, count(*), sum(coalesce(cost_nanos, 0)) AS cost,
                   sum(iif(basis = 'billed', cost_nanos, 0)),
                   sum(iif(basis = 'computed', cost_nanos, 0)),
                   sum(iif(basis = 'assumed', cost_nanos, 0)),
                   sum(iif(basis IS NULL, reserved_nanos, 0)),
                   sum(coalesce(input_tokens, 0)), sum(coalesce(output_tokens, 0)),
                   sum(coalesce(cache_read_tokens, 0))
            FROM reservations LEFT JOIN settlements ON reservation_id = id
            WHERE {"run_id" if run_id else "book"} = ? GROUP BY key ORDER BY cost DESC, key""",
        (run_id or book,),
    )
    return [Spend(*row) for row in rows]


def failures(db: sqlite3.Connection, run_id: str) -> list[FailureCount]:
    """Most frequent first, each with its latest cause."""
    rows = db.execute(
        """SELECT role, link, kind, count(*) AS count, detail, max(id) FROM failures
           WHERE run_id = ? GROUP BY role, link, kind ORDER BY count DESC, role, link""",
        (run_id,),
    )
    return [FailureCount(*row[:5]) for row in rows]
