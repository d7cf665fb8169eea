"""Single calls, with their words, and forgetting the words of old ones."""

import sqlite3
from typing import Any

Call = dict[str, Any]

_UNMETERED = "u"
_COLUMNS = "run_id, step, role, provider, model, attempt, answered_by, input_tokens, output_tokens"
_EITHER = f"""SELECT CAST(id AS TEXT) AS id, {_COLUMNS}, reserved_at AS at,
                     settled_at - reserved_at AS seconds, basis, cost_nanos, reserved_nanos, fault
              FROM attempts WHERE {{0}}
              UNION ALL
              SELECT '{_UNMETERED}' || id, {_COLUMNS}, started_at, seconds, 'unmetered', NULL, NULL, NULL
              FROM unmetered_calls WHERE {{1}} ORDER BY at DESC LIMIT :limit"""


def under(db: sqlite3.Connection, run_id: str, step: str, limit: int) -> list[Call]:
    """The latest of that step, and of those below it, in order. With no step, of the whole run."""
    where = "run_id = :run AND (:step IN ('', step) OR substr(step, 1, length(:step) + 1) = :step || '/')"
    rows = db.execute(_EITHER.format(where, where), {"run": run_id, "step": step, "limit": limit})
    return [dict(row) for row in rows][::-1]


def find(db: sqlite3.Connection, call_id: str) -> Call | None:
    """With its `request` and `reply`."""
    number = call_id.removeprefix(_UNMETERED)
    metered = not call_id.startswith(_UNMETERED)
    if not (number.isascii() and number.isdigit() and len(number) < 19):
        return None
    conditions = ("id = :id", "0") if metered else ("0", "id = :id")
    values = {"id": int(number), "limit": 1}
    if not (row := db.execute(_EITHER.format(*conditions), values).fetchone()):
        return None
    table = "transcripts WHERE reservation_id" if metered else "unmetered_calls WHERE id"
    words = db.execute(f"SELECT request, reply FROM {table} = :id", values).fetchone()
    return {**row, **(words or {"request": None, "reply": None})}


def results_under(db: sqlite3.Connection, run_id: str, step: str) -> list[tuple[str, str, float]]:
    """Each stored result below that step, in order, with the rest of its name and its time."""
    query = """SELECT substr(name, length(:step) + 2), result, finished_at FROM steps
               WHERE run_id = :run AND name > :step || '/' AND name < :step || '0' ORDER BY finished_at"""
    return [tuple(row) for row in db.execute(query, {"run": run_id, "step": step})]


def result_of(db: sqlite3.Connection, run_id: str, step: str) -> str | None:
    query = "SELECT result FROM steps WHERE run_id = ? AND name = ? ORDER BY finished_at DESC"
    return row[0] if (row := db.execute(query, (run_id, step)).fetchone()) else None


def prune(db: sqlite3.Connection, before: float, limit: int) -> int:
    """Up to `limit` of each kind, so that a run never waits long for the ledger."""
    metered = db.execute(
        """DELETE FROM transcripts WHERE reservation_id IN (SELECT reservation_id FROM transcripts
               JOIN settlements USING (reservation_id) WHERE settled_at < ? LIMIT ?)""",
        (before, limit),
    )
    unmetered = db.execute(
        """UPDATE unmetered_calls SET request = NULL, reply = NULL WHERE id IN (SELECT id FROM unmetered_calls
               WHERE started_at + seconds < ? AND request IS NOT NULL LIMIT ?)""",
        (before, limit),
    )
    return metered.rowcount + unmetered.rowcount
