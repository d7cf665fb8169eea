"""Deleting old prompts, replies and turns, but nothing that a report or a resume needs."""

import sqlite3
from collections.abc import Sequence

from harness.ledger import requests
from harness.ledger.journal import IS_TURN_STEP, StepKey, StepKind, hash_of

_CAN_GO_ON = "(status = 'running' OR (status != 'completed' AND runs.kind IN ('research', 'pair')))"


def delete_transcripts(db: sqlite3.Connection, before: float, limit: int) -> int:
    """Delete the bodies and replies of requests that ended before a time. Returns how many that was.

    At most `limit` metered and `limit` unmetered ones are pruned, so that no run waits long for the ledger.
    """
    query = """SELECT reservation_id FROM transcripts JOIN settlements USING (reservation_id)
               WHERE settled_at < ? LIMIT ?"""
    metered = [reservation_id for (reservation_id,) in db.execute(query, (before, limit))]
    requests.delete(db, metered)
    unmetered = db.execute(
        """UPDATE unmetered_calls SET request = NULL, reply = NULL WHERE id IN (SELECT id FROM unmetered_calls
               WHERE started_at + seconds < ? AND request IS NOT NULL LIMIT ?)""",
        (before, limit),
    )
    return len(metered) + unmetered.rowcount


def needless_turn_steps(db: sqlite3.Connection, before: float) -> list[StepKey]:
    """List the old steps within calls that have their answer, or whose run cannot be resumed.

    A call that ran out of turns or money has no answer: a resume rebuilds its work from these steps.
    """
    query = f"""SELECT run_id, name, input_hash, {_CAN_GO_ON} FROM steps JOIN runs ON id = run_id
                WHERE steps.{IS_TURN_STEP} AND finished_at < ?"""
    return [
        StepKey(*key)
        for *key, can_go_on in db.execute(query, (before,)).fetchall()
        if not can_go_on or _is_answered(db, StepKey(*key))
    ]


def delete_steps(db: sqlite3.Connection, keys: Sequence[StepKey]) -> None:
    db.executemany("DELETE FROM steps WHERE run_id = ? AND name = ? AND input_hash = ?", keys)


def delete_unread_replies(db: sqlite3.Connection, before: float) -> None:
    """Delete the replies that were kept for a resume of old runs that can have none."""
    query = f"""DELETE FROM unread_replies
                WHERE run_id IN (SELECT id FROM runs WHERE ended_at < ? AND NOT {_CAN_GO_ON})"""
    db.execute(query, (before,))


def _is_answered(db: sqlite3.Connection, turn_step: StepKey) -> bool:
    """Whether a turn's own call has an answer. The same step may have been asked with another brief too."""
    call_name = turn_step.name.rpartition("/turn/")[0]
    query = "SELECT input_hash FROM steps WHERE run_id = ? AND name = ? AND kind = ?"
    answers = db.execute(query, (turn_step.run_id, call_name, StepKind.ANSWER))
    return any(hash_of(call_hash) == turn_step.input_hash for (call_hash,) in answers)
