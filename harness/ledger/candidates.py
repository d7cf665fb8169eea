"""Candidates, what became of each, and the counterexamples that killed some."""

import sqlite3
from dataclasses import dataclass
from enum import StrEnum

from harness.ledger.accounts import Book


class Fate(StrEnum):
    """In the order of the loop."""

    BASELINE = "baseline"
    UNFINISHED = "unfinished"
    DROPPED = "dropped"
    ABSTAINED = "abstained"
    BAD_EDIT = "bad_edit"
    SCORER_ERROR = "scorer_error"
    INVALID = "invalid"
    NOT_BETTER = "not_better"
    UNCONFIRMED = "unconfirmed"
    KILLED = "killed"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"
    REVOKED = "revoked"
    PROMOTED = "promoted"


@dataclass
class Candidate:
    id: str
    run_id: str
    lineage: str
    """Shared by the runs that may build on each other."""
    parent_id: str | None = None
    commit_id: str | None = None
    author: str | None = None
    idea: str = ""
    status: Fate = Fate.UNFINISHED
    detail: str = ""
    score: float | None = None
    rank: int | None = None
    """Its place in the run's succession of leaders; the baseline is 0."""


def save(db: sqlite3.Connection, candidate: Candidate) -> None:
    db.execute(
        """INSERT INTO candidates VALUES (:id, :run_id, :lineage, :parent_id, :commit_id, :author, :idea,
                                          :status, :detail, :score, :rank)
           ON CONFLICT (id) DO UPDATE SET commit_id = :commit_id, author = :author, idea = :idea,
                                          status = :status, detail = :detail, score = :score, rank = :rank""",
        vars(candidate),
    )


def _select(db: sqlite3.Connection, clause: str, *values: str | None) -> list[Candidate]:
    rows = db.execute(f"SELECT candidates.* FROM candidates {clause}", values)
    return [Candidate(**{**row, "status": Fate(row["status"])}) for row in rows]


def find(db: sqlite3.Connection, candidate_id: str) -> Candidate | None:
    return next(iter(_select(db, "WHERE id = ?", candidate_id)), None)


def leaders(db: sqlite3.Connection, run_id: str) -> list[Candidate]:
    """The baseline, then each promotion that still stands. The last is the run's best."""
    return _select(db, "WHERE run_id = ? AND status IN ('baseline', 'promoted') ORDER BY rank", run_id)


def promotions(db: sqlite3.Connection, lineage: str) -> list[Candidate]:
    """Across runs, the latest first."""
    clause = "JOIN runs ON runs.id = run_id WHERE lineage = ? AND candidates.status = 'promoted'"
    return _select(db, f"{clause} ORDER BY runs.rowid DESC, rank DESC", lineage)


def latest_best(db: sqlite3.Connection, run_id: str | None) -> Candidate | None:
    """The best of that run, or of the latest that has one. A rehearsal counts only if no real run does."""
    clause = "JOIN runs ON runs.id = run_id WHERE candidates.status IN ('baseline', 'promoted')"
    clause += " AND run_id = coalesce(?, run_id)"
    order = "ORDER BY book = 'real' DESC, runs.rowid DESC, rank DESC LIMIT 1"
    return next(iter(_select(db, f"{clause} {order}", run_id)), None)


def promoted_before(db: sqlite3.Connection, book: Book, task: str) -> Candidate | None:
    """The task's latest promotion, whatever program it began from."""
    clause = "JOIN runs ON runs.id = run_id WHERE book = ? AND task = ? AND candidates.status = 'promoted'"
    return next(iter(_select(db, f"{clause} ORDER BY runs.rowid DESC, rank DESC LIMIT 1", book, task)), None)


def recent_failures(db: sqlite3.Connection, lineage: str, limit: int) -> list[Candidate]:
    """Oldest first. Only those that say something about the task, and not about a provider."""
    clause = "WHERE lineage = ? AND status NOT IN ('baseline', 'promoted', 'unfinished', 'dropped')"
    return _select(db, f"{clause} ORDER BY rowid DESC LIMIT {limit:d}", lineage)[::-1]


def count_fates(db: sqlite3.Connection, run_id: str) -> dict[Fate, int]:
    query = "SELECT status, count(*) FROM candidates WHERE run_id = ? AND status != 'baseline' GROUP BY 1"
    counts = dict(db.execute(query, (run_id,)).fetchall())
    return {fate: counts[fate] for fate in Fate if fate in counts}


def add_counterexample(db: sqlite3.Connection, book: Book, task: str, text: str, candidate_id: str) -> None:
    query = "INSERT OR IGNORE INTO counterexamples VALUES (NULL, ?, ?, ?, ?)"
    db.execute(query, (book, task, text, candidate_id))


def counterexamples(db: sqlite3.Connection, book: Book, task: str) -> list[str]:
    query = "SELECT text FROM counterexamples WHERE book = ? AND task = ? ORDER BY id"
    return [text for (text,) in db.execute(query, (book, task))]
