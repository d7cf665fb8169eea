"""The journal: a run's named steps, each with its stored result.

When a run is resumed, a step that has finished gives its stored result and is not run again. Step names and
their inputs are therefore a stored format.
"""

import sqlite3
import time
from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import NamedTuple, TypeVar

from pydantic import BaseModel
from pydantic_core import to_json

from harness.ledger.database import Database
from harness.text import digest

M = TypeVar("M", bound=BaseModel)


class StepKind(StrEnum):
    """What a step's stored result is. The values are stored in the ledger."""

    ANSWER = "answer"
    """A role's answer."""
    ASSIGNMENT = "assignment"
    """The choice of role and parent for a candidate."""
    SHARED_TEXT = "shared_text"
    """Advice, lessons or notes, which many assignments refer to."""
    NEAR_MISS = "near_miss"
    """The fault for which a candidate was given its repair."""
    MEASUREMENT = "measurement"
    """What the scorer or a costly step said of a program."""
    DUPLICATE_CHECK = "duplicate_check"
    """Whether an earlier candidate had the same program."""
    CASES = "cases"
    """What came of a set of test cases that was run on a candidate."""
    JUDGED_SCORE = "judged_score"
    """The score that the judges were asked about."""
    SNAPSHOT = "snapshot"
    """A repository as a pair command found it."""
    CHECK = "check"
    """The result of one of the user's check commands."""
    TESTS = "tests"
    """The result of a task's tests on a program."""
    PREFLIGHT = "preflight"
    """The noise and the profile of a run's baseline."""
    KNOWN_NOISE = "known_noise"
    """What was known of the scorer's noise when a slow confirmation began."""
    BUILD = "build"
    """An output that was built and scored, but is no candidate's yet."""
    AUTHOR = "author"
    """The link that wrote a candidate's code."""
    OVERTAKEN = "overtaken"
    """Whether a rebuild took the lead while a candidate was being made."""
    OPENING = "opening"
    """The brief of a call with tools, as it was first sent."""
    TURN = "turn"
    """One reply in a call with tools."""
    TOOL = "tool"
    """The result of one tool call."""
    ALLOWANCE = "allowance"
    """What a role was told of its turns and dollars after a turn."""


IS_TURN_STEP = "kind IN ('opening', 'turn', 'tool', 'allowance')"
"""The SQL condition for a step within a call with tools. Its input is the `input_hash` of that call."""


class StepKey(NamedTuple):
    """What identifies a step. The same name with other inputs is another step."""

    run_id: str
    name: str
    input_hash: str


class PaidReply(NamedTuple):
    """A reply that has been paid for, kept until its step has a result."""

    link: str
    reply: str


class Journal:
    """Runs one run's steps, and stores their results."""

    def __init__(self, database: Database, run_id: str) -> None:
        self._database = database
        self._run_id = run_id
        self.under_way: set[str] = set()
        """The names of the paid steps that are being worked on."""

    async def step(
        self,
        kind: StepKind,
        name: str,
        inputs: object,
        shape: type[M],
        work: Callable[[], Awaitable[M]],
        is_final: Callable[[M], bool] = lambda _: True,
        *,
        is_cheap: bool = False,
    ) -> M:
        """Return the stored result for this name and these inputs, or else run `work` and store its result.

        `shape` is the result's model. A stored result that is not final, such as a scorer's crash, is
        dropped and worked out again. A cheap result waits for no commit of its own: it is on disk before any
        later write is, and a crash until then only has it worked out again.
        """
        key = self._key(name, inputs)
        stored_json = self._database.read(_read_result, key)
        if stored_json is not None:
            stored = shape.model_validate_json(stored_json)
            if is_final(stored):
                return stored
            await self._database.transact(_delete_result, key)

        result = await work()
        result_json = result.model_dump_json()
        if is_cheap:
            self._database.defer(_store_result, key, kind, result_json)
            return result
        stored_json = await self._database.transact(_store_result, key, kind, result_json)
        return result if stored_json == result_json else shape.model_validate_json(stored_json)

    async def paid_step(
        self,
        name: str,
        inputs: object,
        shape: type[M],
        work: Callable[[StepKey, list[PaidReply]], Awaitable[M]],
        kind: StepKind = StepKind.ANSWER,
    ) -> M:
        """Like `step`, for a role's answer or turn, which costs money.

        `work` is given the key to keep new replies under, and the replies that were paid for before a crash.
        """
        key = self._key(name, inputs)
        # The replies are read first, since the commit that deletes them also stores the result.
        paid_replies = self._database.read(_read_paid_replies, key)
        stored_json = self._database.read(_read_result, key)
        if stored_json is not None:
            return shape.model_validate_json(stored_json)

        self.under_way.add(name)
        try:
            result = await work(key, paid_replies)
        finally:
            self.under_way.discard(name)
        # The reply is on disk with its cost, and gives this result again if the write is lost.
        self._database.defer(_store_result, key, kind, result.model_dump_json())
        return result

    def results_of(self, name: str, shape: type[M]) -> list[M]:
        """List the stored results of the steps with this name, whatever their inputs, oldest first."""
        results = self._database.read(read_results, self._run_id, name)
        return [shape.model_validate_json(result) for result in results]

    async def forget_under(self, name: str) -> None:
        """Delete the results of the steps below `name`. Those steps must have cost nothing."""
        await self._database.transact(_delete_results_below, self._run_id, name)

    def _key(self, name: str, inputs: object) -> StepKey:
        return StepKey(self._run_id, name, hash_of(inputs))


def hash_of(inputs: object) -> str:
    return digest(to_json(inputs).decode())


def keep_reply(db: sqlite3.Connection, key: StepKey, reply: PaidReply) -> None:
    """Keep a paid reply until its step has a result, so that a resume need not pay for it again."""
    db.execute(
        "INSERT INTO unread_replies VALUES (?, ?, ?, ?, ?)",
        (key.run_id, key.name, key.input_hash, reply.link, reply.reply),
    )


def read_results(db: sqlite3.Connection, run_id: str, name: str) -> list[str]:
    """List as JSON the results of a run's steps with this name, oldest first."""
    query = "SELECT result FROM steps WHERE run_id = ? AND name = ? ORDER BY finished_at"
    return [result for (result,) in db.execute(query, (run_id, name))]


def read_results_below(db: sqlite3.Connection, run_id: str, step: str) -> list[tuple[str, str, float]]:
    """List the steps below `step`, oldest first: the rest of each name, its result as JSON, and its time."""
    query = f"""SELECT substr(name, length(:step) + 2), result, finished_at FROM steps
                WHERE run_id = :run AND name > :step || '/' AND name < :step || '0' AND NOT {IS_TURN_STEP}
                ORDER BY finished_at"""
    return [tuple(row) for row in db.execute(query, {"run": run_id, "step": step})]


def read_latest_result(db: sqlite3.Connection, run_id: str, step: str) -> str | None:
    """Return a step's latest stored result, as JSON."""
    query = "SELECT result FROM steps WHERE run_id = ? AND name = ? ORDER BY finished_at DESC"
    row = db.execute(query, (run_id, step)).fetchone()
    return row[0] if row else None


def _read_paid_replies(db: sqlite3.Connection, key: StepKey) -> list[PaidReply]:
    query = """SELECT link, reply FROM unread_replies WHERE run_id = ? AND step = ? AND input_hash = ?
               ORDER BY rowid"""
    return [PaidReply(link, reply) for link, reply in db.execute(query, key)]


def _read_result(db: sqlite3.Connection, key: StepKey) -> str | None:
    query = "SELECT result FROM steps WHERE run_id = ? AND name = ? AND input_hash = ?"
    row = db.execute(query, key).fetchone()
    return str(row[0]) if row else None


def _store_result(db: sqlite3.Connection, key: StepKey, kind: StepKind, result: str) -> str:
    """Store a step's result unless it has one, and return the result that stands.

    If two lanes measured the same thing at once, the first result stands for both.
    """
    cursor = db.execute(
        """INSERT OR IGNORE INTO steps (run_id, name, input_hash, kind, result, finished_at)
           VALUES (?, ?, ?, ?, ?, ?)""",
        (key.run_id, key.name, key.input_hash, kind, result, time.time()),
    )
    db.execute("DELETE FROM unread_replies WHERE run_id = ? AND step = ?", (key.run_id, key.name))
    if kind == StepKind.ANSWER:  # the copy of the brief served only to resume the call
        _delete_result(db, StepKey(key.run_id, f"{key.name}/turn/0", hash_of(key.input_hash)))
    return result if cursor.rowcount else str(_read_result(db, key))


def _delete_result(db: sqlite3.Connection, key: StepKey) -> None:
    db.execute("DELETE FROM steps WHERE run_id = ? AND name = ? AND input_hash = ?", key)


def _delete_results_below(db: sqlite3.Connection, run_id: str, name: str) -> None:
    # "0" is the character after "/", so the range holds the names with that prefix.
    query = "DELETE FROM steps WHERE run_id = ? AND name > ? || '/' AND name < ? || '0'"
    db.execute(query, (run_id, name, name))
