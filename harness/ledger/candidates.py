"""Candidates, what became of each, and the counterexamples that killed some."""

import json
import sqlite3
import time
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any

from harness.ledger import approvals
from harness.ledger.accounts import RunMode


class CandidateStatus(StrEnum):
    """In the order of the loop."""

    BASELINE = "baseline"
    UNFINISHED = "unfinished"
    DROPPED = "dropped"
    ABSTAINED = "abstained"
    BAD_EDIT = "bad_edit"
    DUPLICATE = "duplicate"
    SCORER_ERROR = "scorer_error"
    INVALID = "invalid"
    NOT_BETTER = "not_better"
    UNCONFIRMED = "unconfirmed"
    KILLED = "killed"
    REJECTED = "rejected"
    DENIED = "denied"
    AWAITING_APPROVAL = "awaiting_approval"
    SUPERSEDED = "superseded"
    REVOKED = "revoked"
    PROMOTED = "promoted"


class Milestone(IntEnum):
    """How far a candidate got."""

    BEGUN = 0
    PROPOSED = 1
    VALID = 2
    BETTER = 3
    CONFIRMED = 4
    SURVIVED = 5
    PROMOTED = 6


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
    status: CandidateStatus = CandidateStatus.UNFINISHED
    detail: str = ""
    score: float | None = None
    rank: int | None = None
    """Its place in the run's succession of leaders; the baseline is 0."""
    lane: int | None = None
    generation: int | None = None
    role: str | None = None
    """The one that proposed it."""
    partner_id: str | None = None
    """The second parent of a merge."""
    leader_id: str | None = None
    """What it was judged against."""
    reached: int = Milestone.BEGUN
    advisers: str = "[]"
    """The roles whose advice was in its brief, as JSON."""
    digest: str | None = None
    """Of its program and the scorer. A duplicate has none."""
    scorer: str | None = None
    """The fingerprint of what gave it its score."""
    measurement: str | None = None
    started_at: float = field(default_factory=time.time)
    ended_at: float | None = None

    @property
    def step(self) -> str:
        """What the names of its steps begin with."""
        return f"lane/{self.lane}/generation/{self.generation}"

    @property
    def led_from(self) -> float:
        """When it became a run's leader."""
        return self.ended_at or self.started_at

    @property
    def noise(self) -> tuple[int, float]:
        """How many measurements its score is the mean of, and its standard error."""
        measured = json.loads(self.measurement or "{}")
        return measured.get("repeats", 1), measured.get("error", 0)

    @property
    def seeds(self) -> int:
        """How many fresh seeds it has passed."""
        return int(max(json.loads(self.measurement or "{}").get("seeds", 1), self.noise[0]))

    @property
    def compared_with(self) -> dict[str, dict[str, Any]]:
        """The candidates that were measured in turn with it, by id, with its gain over each."""
        return dict(json.loads(self.measurement or "{}").get("beside", {}))

    @property
    def mean_of(self) -> list[str]:
        """The metrics that its score is the mean of, if it is one."""
        return list(json.loads(self.measurement or "{}").get("mean_of", []))


_LEADS = "candidates.status IN ('baseline', 'promoted') AND rank IS NOT NULL"
_OPEN = (CandidateStatus.BASELINE, CandidateStatus.UNFINISHED, CandidateStatus.AWAITING_APPROVAL)


def save(db: sqlite3.Connection, *candidates: Candidate) -> None:
    for candidate in candidates:
        if candidate.status not in _OPEN:
            candidate.ended_at = candidate.ended_at or time.time()
            approvals.withdraw(db, candidate.id)
        columns = ", ".join(vars(candidate))
        values = ", ".join(f":{name}" for name in vars(candidate))
        db.execute(
            f"""INSERT INTO candidates ({columns}) VALUES ({values})
                ON CONFLICT (id) DO UPDATE SET ({columns}) = ({values})""",
            vars(candidate),
        )


def _select(db: sqlite3.Connection, clause: str, *values: str | None) -> list[Candidate]:
    rows = db.execute(f"SELECT candidates.* FROM candidates {clause}", values)
    return [Candidate(**{**row, "status": CandidateStatus(row["status"])}) for row in rows]


def find(db: sqlite3.Connection, candidate_id: str) -> Candidate | None:
    return next(iter(_select(db, "WHERE id = ?", candidate_id)), None)


def leaders(db: sqlite3.Connection, run_id: str) -> list[Candidate]:
    """The baseline, then each promotion that still stands. The last is the run's best."""
    return _select(db, f"WHERE run_id = ? AND {_LEADS} ORDER BY rank", run_id)


def ever_led(db: sqlite3.Connection, run_id: str) -> list[Candidate]:
    """The user's own program first, and those that were revoked too."""
    clause = "WHERE run_id = ? AND (rank IS NOT NULL OR status = 'baseline')"
    return _select(db, f"{clause} ORDER BY coalesce(rank, 0), rowid", run_id)


def latest_in(db: sqlite3.Connection, run_id: str, limit: int) -> list[Candidate]:
    return _select(db, f"WHERE run_id = ? ORDER BY rowid DESC LIMIT {limit:d}", run_id)[::-1]


def made_in(db: sqlite3.Connection, run_id: str) -> list[Candidate]:
    return _select(db, "WHERE run_id = ? AND lane IS NOT NULL ORDER BY rowid", run_id)


def promotions(db: sqlite3.Connection, lineage: str) -> list[Candidate]:
    """Across runs, the latest first."""
    clause = "INDEXED BY candidates_that_led WHERE lineage = ? AND status = 'promoted' AND rank IS NOT NULL"
    return _select(db, f"{clause} ORDER BY ended_at DESC", lineage)


def first_of_each_lineage(db: sqlite3.Connection, book: RunMode, task: str) -> list[Candidate]:
    """The user's own program, as each of the task's lineages began from it. The latest comes first."""
    clause = """WHERE rowid IN (SELECT min(candidates.rowid) FROM runs JOIN candidates ON runs.id = run_id
                    WHERE book = ? AND task = ? AND lane IS NULL GROUP BY lineage) ORDER BY rowid DESC"""
    return _select(db, clause, book, task)


def promoted_before(db: sqlite3.Connection, book: RunMode, task: str) -> Candidate | None:
    """The task's latest promotion, whatever program it began from."""
    clause = "JOIN runs ON runs.id = run_id WHERE book = ? AND task = ? AND candidates.status = 'promoted'"
    return next(iter(_select(db, f"{clause} ORDER BY candidates.ended_at DESC LIMIT 1", book, task)), None)


def recent_failures(db: sqlite3.Connection, lineage: str, limit: int) -> list[Candidate]:
    """Oldest first. Only those that say something about the task, and not about a provider."""
    clause = "WHERE lineage = ? AND ended_at IS NOT NULL AND status NOT IN ('promoted', 'dropped')"
    return _select(db, f"{clause} ORDER BY rowid DESC LIMIT {limit:d}", lineage)[::-1]


def revoke(db: sqlite3.Connection, candidate_id: str | None, why: str) -> None:
    query = "UPDATE candidates SET status = 'revoked', detail = ? WHERE id = ? AND status = 'promoted'"
    db.execute(query, (why, candidate_id))


def claim(db: sqlite3.Connection, candidate: Candidate, digest: str) -> Candidate | None:
    """Gives an earlier candidate with the same program, or else records that this one has it."""
    undecided = "('dropped', 'scorer_error', 'denied')"
    left_open = "('unfinished', 'awaiting_approval', 'superseded')"
    clause = f"""WHERE digest = ? AND lineage = ? AND id != ? AND status NOT IN {undecided}
                 AND (run_id = ? OR status NOT IN {left_open}) LIMIT 1"""
    if twins := _select(db, clause, digest, candidate.lineage, candidate.id, candidate.run_id):
        return twins[0]
    db.execute("UPDATE candidates SET digest = ? WHERE id = ?", (digest, candidate.id))
    return None


def worth_building_on(
    db: sqlite3.Connection, lineage: str, scorer: str, highest: bool, limit: int
) -> list[Candidate]:
    """The best that are valid. One that no judge has seen is out once a judge has refused its child."""
    clause = f"""WHERE lineage = ? AND scorer = ? AND (status = 'promoted' OR (
                     status IN ('not_better', 'superseded') AND NOT EXISTS (SELECT 1 FROM candidates AS child
                         WHERE child.parent_id = candidates.id AND child.status IN ('killed', 'rejected'))))
                 ORDER BY score {"DESC" if highest else "ASC"} LIMIT {limit:d}"""
    return _select(db, clause, lineage, scorer)


def children_by_digest(db: sqlite3.Connection, lineage: str) -> dict[str, int]:
    query = """SELECT parent.digest, count(*) FROM candidates AS child JOIN candidates AS parent
               ON parent.id = child.parent_id WHERE child.lineage = ? AND child.lane GROUP BY 1"""
    return dict(db.execute(query, (lineage,)).fetchall())


def tried_since_gain(db: sqlite3.Connection, lineage: str) -> int:
    query = """SELECT count(*) FROM candidates WHERE lineage = :lineage AND lane AND started_at > (
                   SELECT coalesce(max(ended_at), 0) FROM candidates
                   WHERE lineage = :lineage AND status = 'promoted')"""
    return int(db.execute(query, {"lineage": lineage}).fetchone()[0])


def count_fates(db: sqlite3.Connection, run_id: str) -> dict[CandidateStatus, int]:
    query = "SELECT status, sum(count) FROM outcomes WHERE run_id = ? GROUP BY 1"
    counts = dict(db.execute(query, (run_id,)).fetchall())
    return {fate: counts[fate] for fate in CandidateStatus if counts.get(fate)}


def add_counterexample(
    db: sqlite3.Connection, book: RunMode, task: str, text: str, candidate_id: str
) -> None:
    query = "INSERT OR IGNORE INTO counterexamples VALUES (NULL, ?, ?, ?, ?)"
    db.execute(query, (book, task, text, candidate_id))


def counterexamples(db: sqlite3.Connection, book: RunMode, task: str) -> list[str]:
    query = "SELECT text FROM counterexamples WHERE book = ? AND task = ? ORDER BY id"
    return [text for (text,) in db.execute(query, (book, task))]
