"""The bodies of metered requests, each stored whole or as its difference from an earlier one, its base.

Each request of a conversation repeats the last, and a role's briefs begin alike. `transcripts.request` holds
only the text that is new, and a row of `request_splices` says where in the base that text goes. Nothing is
kept in memory, so a crash, a rollback or a prune by another process cannot leave a request without its base.
"""

import json
import sqlite3
import struct
from collections.abc import Iterable, Iterator, Sequence

from harness.ledger.splices import Splice, apply_splices, find_splices

# A shorter request shares a page of the database with others, so little would be saved.
_MIN_BYTES = 2048
# The most rows that are read to rebuild one request.
_MAX_CHAIN = 500
# An agent CLI may hold several conversations within one call.
_BASES_IN_CALL = 4
# How far back another call's request may be. It bounds the work of pruning one that many others build on.
_MAX_DISTANCE = 1000
_SPLICE = struct.Struct("<III")  # a stored format: start, end, and the length of the text

_CHAIN = """WITH RECURSIVE chain (id) AS (
    SELECT ? UNION ALL SELECT base_id FROM request_splices JOIN chain ON reservation_id = id)"""


def store(db: sqlite3.Connection, reservation_id: int, body: bytes) -> None:
    """Store the body of a new reservation's request."""
    bases = _likely_bases(db, reservation_id) if len(body) >= _MIN_BYTES else ()
    text = _encode(db, reservation_id, body, bases)
    db.execute("INSERT INTO transcripts (reservation_id, request) VALUES (?, ?)", (reservation_id, text))


def read(db: sqlite3.Connection, reservation_id: int) -> bytes | None:
    """Return a request's exact bytes, or None if it has been pruned."""
    chain = _read_chain(db, reservation_id)
    return _rebuild(chain) if chain else None


def delete(db: sqlite3.Connection, reservation_ids: Sequence[int]) -> None:
    """Delete requests and their replies. Any other request that builds on one of them is stored anew."""
    ids = {"ids": json.dumps(reservation_ids)}
    listed = "IN (SELECT value FROM json_each(:ids))"
    query = f"""SELECT reservation_id, base_id FROM request_splices
                WHERE base_id {listed} AND reservation_id NOT {listed} ORDER BY reservation_id"""
    successors: dict[int, int] = {}
    for dependant, base_id in db.execute(query, ids).fetchall():
        body = _rebuild(_read_chain(db, dependant))
        db.execute("DELETE FROM request_splices WHERE reservation_id = ?", (dependant,))
        # The first dependant of a base is stored whole, and takes that base's place for the others.
        successor = successors.setdefault(base_id, dependant)
        text = _encode(db, dependant, body, [] if successor == dependant else [successor])
        db.execute("UPDATE transcripts SET request = ? WHERE reservation_id = ?", (text, dependant))
    db.execute(f"DELETE FROM request_splices WHERE reservation_id {listed}", ids)
    db.execute(f"DELETE FROM transcripts WHERE reservation_id {listed}", ids)


def _likely_bases(db: sqlite3.Connection, reservation_id: int) -> Iterator[int]:
    """Yield the latest requests of the same call, and then the whole one under the role's latest."""
    earlier = """SELECT earlier.id FROM reservations AS this JOIN reservations AS earlier USING ({})
                 WHERE this.id = :id AND earlier.id < :id ORDER BY earlier.id DESC LIMIT {}"""
    this = {"id": reservation_id}
    for (base_id,) in db.execute(earlier.format("run_id, step", _BASES_IN_CALL), this).fetchall():
        yield base_id
    if latest := db.execute(earlier.format("book, role, provider, model", 1), this).fetchone():
        [whole_id] = db.execute(f"{_CHAIN} SELECT min(id) FROM chain", (latest[0],)).fetchone()
        if reservation_id - whole_id <= _MAX_DISTANCE:
            yield whole_id


def _encode(db: sqlite3.Connection, reservation_id: int, body: bytes, base_ids: Iterable[int]) -> bytes:
    """Record how `body` differs from the best of these bases, and return the text that is left to store."""
    best: tuple[int, list[Splice]] | None = None
    least_bytes = len(body) * 3 // 4  # a request that saves less is worth more as a base for others
    for base_id in base_ids:
        chain = _read_chain(db, base_id)
        if len(chain) >= _MAX_CHAIN:
            break
        if not chain:
            continue
        base = _rebuild(chain)
        splices = find_splices(base, body)
        new_bytes = sum(len(splice.text) for splice in splices)
        if new_bytes < least_bytes:
            best = (base_id, splices)
            least_bytes = new_bytes
        if len(body) - new_bytes >= len(base) * 9 // 10:  # it goes on from this base
            break
    if best is None:
        return body
    base_id, splices = best
    places = b"".join(_SPLICE.pack(start, end, len(text)) for start, end, text in splices)
    db.execute("INSERT INTO request_splices VALUES (?, ?, ?)", (reservation_id, base_id, places))
    return b"".join(splice.text for splice in splices)


def _read_chain(db: sqlite3.Connection, reservation_id: int) -> list[tuple[bytes, bytes]]:
    """Read the text and the splices of a request and of each base under it, the whole one first."""
    query = f"""{_CHAIN} SELECT request, splices FROM chain
                JOIN transcripts ON transcripts.reservation_id = id
                LEFT JOIN request_splices USING (reservation_id)"""
    return db.execute(query, (reservation_id,)).fetchall()[::-1]


def _rebuild(chain: Sequence[tuple[bytes, bytes]]) -> bytes:
    (whole, _), *differences = chain
    body = bytearray(whole)
    for text, places in differences:
        splices = []
        used = 0
        for start, end, length in _SPLICE.iter_unpack(places):
            splices.append(Splice(start, end, text[used : used + length]))
            used += length
        apply_splices(body, splices)
    return bytes(body)
