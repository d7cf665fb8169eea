"""Candidates, what became of each, and the counterexamples that killed some.

A run's leaders are its baseline and each candidate that was promoted over it. A lineage is the set of
candidates that descend from one version of the user's program, over all runs.
"""

import re
import sqlite3
import time
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any

from harness.ledger import approvals
from harness.ledger.accounts import RunMode
from harness.ledger.steps import StoredModel, log_below


class CandidateStatus(StrEnum):
    """What became of a candidate. The members are in the order in which the research loop decides them."""

    BASELINE = "baseline"
    UNFINISHED = "unfinished"
    DROPPED = "dropped"
    REFUSED = "refused"
    PASSED_OVER = "passed_over"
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
    """How far a candidate got through the research loop."""

    BEGUN = 0
    PROPOSED = 1
    VALID = 2
    BETTER = 3
    CONFIRMED = 4
    SURVIVED = 5
    PROMOTED = 6


class StoredComparison(StoredModel):
    """How another program did on the same seeds, when it was measured in turn with a candidate."""

    score: float
    interval: tuple[float, float] | None = None
    """The 95% confidence interval of the candidate's relative gain over that program."""


class ScoreStatistics(StoredModel):
    """The part of a candidate's stored measurement that says how far its score can be trusted."""

    repeats: int = 1
    """How many measurements the score is the mean of."""
    error: float = 0
    """The score's standard error."""
    seeds: int = 1
    beside: dict[str, StoredComparison] = {}
    mean_of: list[str] = []


@dataclass
class Candidate:
    """One version of the task's program, as a row of the `candidates` table."""

    id: str
    run_id: str
    lineage: str
    """Shared by the runs that may build on each other."""
    parent_id: str | None = None
    commit_id: str | None = None
    author: str | None = None
    """The link that proposed it."""
    idea: str = ""
    status: CandidateStatus = CandidateStatus.UNFINISHED
    detail: str = ""
    """The reason for its status."""
    score: float | None = None
    rank: int | None = None
    """Its place among the run's leaders. The baseline is 0."""
    lane: int | None = None
    generation: int | None = None
    role: str | None = None
    """The role that proposed it."""
    partner_id: str | None = None
    """The second parent of a merge."""
    leader_id: str | None = None
    """The leader that it was judged against."""
    reached: int = Milestone.BEGUN
    advisers: str = "[]"
    """The roles whose advice was in its brief, as JSON."""
    digest: str | None = None
    """A hash of its program and the scorer. A duplicate has none."""
    scorer: str | None = None
    """The hash of the scorer that gave it its score."""
    measurement: str | None = None
    """Its measurement, as JSON."""
    started_at: float = field(default_factory=time.time)
    ended_at: float | None = None

    @property
    def step(self) -> str:
        """The prefix of the names of its journal steps."""
        return f"lane/{self.lane}/generation/{self.generation}"

    @property
    def led_from(self) -> float:
        """When it became a run's leader, if it did."""
        return self.ended_at or self.started_at

    @property
    def is_original(self) -> bool:
        """Whether it is the user's own program, recorded in a run that began from an earlier run's best."""
        return self.id.endswith("-original")

    @property
    def statistics(self) -> ScoreStatistics:
        return ScoreStatistics.model_validate_json(self.measurement or "{}")

    @property
    def seeds(self) -> int:
        """How many fresh seeds it has passed."""
        statistics = self.statistics
        return max(statistics.seeds, statistics.repeats)

    @property
    def compared_with(self) -> dict[str, StoredComparison]:
        """The candidates that were measured in turn with it, by id."""
        return self.statistics.beside

    def score_of(self, other: "Candidate") -> float | None:
        """Return another's score to compare with its own: from the same rounds, if there were any."""
        comparison = self.compared_with.get(other.id)
        return comparison.score if comparison else other.score

    @property
    def mean_of(self) -> list[str]:
        """The metrics that its score is the mean of. Empty if the scorer gave a score of its own."""
        return self.statistics.mean_of


_NOT_ENDED = (CandidateStatus.BASELINE, CandidateStatus.UNFINISHED, CandidateStatus.AWAITING_APPROVAL)


def lane_of(step: str) -> int | None:
    """The lane that a step belongs to. None unless it is below some candidate's `step`."""
    first, _, rest = step.partition("/")
    number = rest.partition("/")[0]
    return int(number) if first == "lane" and number.isdecimal() else None


def candidate_id_of(run_id: str, step: str) -> str | None:
    """The id of the candidate that a step belongs to, if it belongs to one."""
    found = re.match(r"lane/(\d+)/generation/(\d+)/", step)
    return f"{run_id}-{found[1]}.{found[2]}" if found else None


def save(db: sqlite3.Connection, *candidates: Candidate) -> None:
    """Insert or update candidates. One that has ended gets its end time, and loses its approval requests."""
    for candidate in candidates:
        if candidate.status not in _NOT_ENDED:
            candidate.ended_at = candidate.ended_at or time.time()
            approvals.withdraw(db, candidate.id)
        columns = ", ".join(vars(candidate))
        values = ", ".join(f":{name}" for name in vars(candidate))
        db.execute(
            f"""INSERT INTO candidates ({columns}) VALUES ({values})
                ON CONFLICT (id) DO UPDATE SET ({columns}) = ({values})""",
            vars(candidate),
        )


def revoke(db: sqlite3.Connection, candidate_id: str | None, why: str) -> None:
    """Take back a candidate's promotion. Does nothing if the candidate is not promoted."""
    query = "UPDATE candidates SET status = 'revoked', detail = ? WHERE id = ? AND status = 'promoted'"
    db.execute(query, (why, candidate_id))


def claim(db: sqlite3.Connection, candidate: Candidate, digest: str) -> Candidate | None:
    """Return an earlier candidate with the same program. If there is none, give this one the digest.

    One that was unconfirmed only because noise hid any gain does not count, so it may be tried again.
    """
    lost_in_noise = f"""status = 'unconfirmed' AND reached < {Milestone.CONFIRMED:d}
                        AND coalesce(json_extract(measurement, '$.beside'), '{{}}') != '{{}}'"""
    never_judged = "('dropped', 'refused', 'scorer_error', 'denied')"
    open_in_its_run = "('unfinished', 'awaiting_approval', 'superseded')"
    clause = f"""WHERE digest = ? AND lineage = ? AND id != ? AND status NOT IN {never_judged}
                 AND NOT ({lost_in_noise}) AND (run_id = ? OR status NOT IN {open_in_its_run}) LIMIT 1"""
    duplicate = _select_first(db, clause, digest, candidate.lineage, candidate.id, candidate.run_id)
    if duplicate is None:
        db.execute("UPDATE candidates SET digest = ? WHERE id = ?", (digest, candidate.id))
    return duplicate


def find(db: sqlite3.Connection, candidate_id: str) -> Candidate | None:
    return _select_first(db, "WHERE id = ?", candidate_id)


def log_of(db: sqlite3.Connection, candidate: Candidate) -> str:
    """Return what the benchmark printed for a candidate, or for the earlier best that a baseline copies."""
    if candidate.lane is None and candidate.parent_id:
        candidate = find(db, candidate.parent_id) or candidate
    return log_below(db, candidate.run_id, candidate.step)


def leaders(db: sqlite3.Connection, run_id: str) -> list[Candidate]:
    """List a run's baseline, then each promotion that still stands. The last is the run's best."""
    clause = "WHERE run_id = ? AND status IN ('baseline', 'promoted') AND rank IS NOT NULL ORDER BY rank"
    return _select(db, clause, run_id)


def ever_led(db: sqlite3.Connection, run_id: str) -> list[Candidate]:
    """List the user's own program, then every leader that a run has had, even if it was revoked."""
    clause = """WHERE rowid IN (SELECT rowid FROM candidates WHERE run_id = ? AND rank IS NOT NULL
                          UNION SELECT rowid FROM candidates WHERE run_id = ? AND status = 'baseline')
                ORDER BY coalesce(rank, 0), rowid"""
    return _select(db, clause, run_id, run_id)


def latest_in(db: sqlite3.Connection, run_id: str, limit: int) -> list[Candidate]:
    """List a run's latest candidates, oldest first."""
    newest_first = _select(db, "WHERE run_id = ? ORDER BY rowid DESC LIMIT ?", run_id, limit)
    return newest_first[::-1]


def made_in(db: sqlite3.Connection, run_id: str) -> list[Candidate]:
    """List the candidates that a run's lanes began, oldest first. That leaves out its baselines."""
    return _select(db, "WHERE run_id = ? AND lane IS NOT NULL ORDER BY rowid", run_id)


def made_by(db: sqlite3.Connection, run_id: str, role: str) -> list[Candidate]:
    return _select(db, "WHERE run_id = ? AND role = ? ORDER BY rowid", run_id, role)


def of_task(db: sqlite3.Connection, book: RunMode, task: str, after: int, limit: int) -> dict[int, Candidate]:
    """Return a task's next candidates over all runs, oldest first, by the row number that `after` takes."""
    query = """SELECT candidates.rowid FROM candidates CROSS JOIN runs ON runs.id = run_id
               WHERE candidates.rowid > ? AND book = ? AND task = ? ORDER BY candidates.rowid LIMIT ?"""
    rows = db.execute(query, (after, book, task, limit)).fetchall()
    return {number: _select(db, "WHERE rowid = ?", number)[0] for (number,) in rows}


def promotions(db: sqlite3.Connection, lineage: str, limit: int = -1) -> list[Candidate]:
    """List a lineage's promotions over all runs, the latest first. By default there is no limit."""
    clause = """INDEXED BY candidates_that_led WHERE lineage = ? AND status = 'promoted' AND rank IS NOT NULL
                ORDER BY ended_at DESC LIMIT ?"""
    return _select(db, clause, lineage, limit)


def count_proposed(db: sqlite3.Connection, run_id: str) -> int:
    """Count the candidates of a run for which a model has answered."""
    query = "SELECT coalesce(sum(count), 0) FROM outcomes WHERE run_id = ? AND author != ''"
    return int(db.execute(query, (run_id,)).fetchone()[0])


def first_of_each_lineage(db: sqlite3.Connection, book: RunMode, task: str) -> list[Candidate]:
    """List the version of the user's program that each of a task's lineages began from, the latest first."""
    clause = """WHERE rowid IN (SELECT min(candidates.rowid) FROM runs JOIN candidates ON runs.id = run_id
                    WHERE book = ? AND task = ? AND lane IS NULL GROUP BY lineage) ORDER BY rowid DESC"""
    return _select(db, clause, book, task)


def latest_original(db: sqlite3.Connection, lineage: str) -> Candidate | None:
    """Return the user's own program, as the latest run of a lineage recorded it."""
    clause = "WHERE lineage = ? AND lane IS NULL AND parent_id IS NULL ORDER BY rowid DESC LIMIT 1"
    return _select_first(db, clause, lineage)


def promoted_before(db: sqlite3.Connection, book: RunMode, task: str) -> Candidate | None:
    """Return a task's latest promotion, in any lineage."""
    clause = """JOIN runs ON runs.id = run_id WHERE book = ? AND task = ? AND candidates.status = 'promoted'
                ORDER BY candidates.ended_at DESC LIMIT 1"""
    return _select_first(db, clause, book, task)


def recent_failures(db: sqlite3.Connection, lineage: str, limit: int) -> list[Candidate]:
    """List a lineage's latest failed candidates, oldest first.

    Those lost to a provider are left out, since they say nothing about the task.
    """
    clause = """WHERE lineage = ? AND ended_at IS NOT NULL
                AND status NOT IN ('promoted', 'dropped', 'refused', 'passed_over')
                ORDER BY rowid DESC LIMIT ?"""
    newest_first = _select(db, clause, lineage, limit)
    return newest_first[::-1]


def worth_building_on(
    db: sqlite3.Connection, lineage: str, scorer: str, highest: bool, limit: int
) -> list[Candidate]:
    """List the best valid candidates of a lineage, as parents for new ones.

    A candidate that no judge has seen is left out once a judge has refused one of its children.
    """
    order = "DESC" if highest else "ASC"
    clause = f"""WHERE lineage = ? AND scorer = ? AND (status = 'promoted' OR (
                     status IN ('not_better', 'superseded') AND NOT EXISTS (SELECT 1 FROM candidates AS child
                         WHERE child.parent_id = candidates.id AND child.status IN ('killed', 'rejected'))))
                 ORDER BY score {order} LIMIT {limit:d}"""
    return _select(db, clause, lineage, scorer)


def with_noisy_means(db: sqlite3.Connection, scorer: str, limit: int) -> list[Candidate]:
    """List the latest candidates whose score from this scorer is the mean of repeats that differed."""
    clause = """WHERE scorer = ? AND json_extract(measurement, '$.repeats') > 1
                AND json_extract(measurement, '$.error') > 0 ORDER BY rowid DESC LIMIT ?"""
    return _select(db, clause, scorer, limit)


def children_by_digest(db: sqlite3.Connection, lineage: str) -> dict[str, int]:
    """Count the children of each program in a lineage, by the parent's digest."""
    query = """SELECT parent.digest, count(*) FROM candidates AS child JOIN candidates AS parent
               ON parent.id = child.parent_id WHERE child.lineage = ? AND child.lane GROUP BY 1"""
    return dict(db.execute(query, (lineage,)).fetchall())


def tried_since_gain(db: sqlite3.Connection, lineage: str) -> int:
    """Count the candidates that were begun since a lineage's last promotion."""
    query = """SELECT count(*) FROM candidates WHERE lineage = :lineage AND lane AND started_at > (
                   SELECT coalesce(max(ended_at), 0) FROM candidates
                   WHERE lineage = :lineage AND status = 'promoted')"""
    return int(db.execute(query, {"lineage": lineage}).fetchone()[0])


def add_counterexample(
    db: sqlite3.Connection, book: RunMode, task: str, text: str, candidate_id: str
) -> None:
    """Keep a test case that killed a candidate, so that the task's later candidates must pass it too."""
    query = "INSERT OR IGNORE INTO counterexamples VALUES (NULL, ?, ?, ?, ?)"
    db.execute(query, (book, task, text, candidate_id))


def counterexamples(db: sqlite3.Connection, book: RunMode, task: str) -> list[str]:
    """List the test cases that have killed a task's candidates, oldest first."""
    query = "SELECT text FROM counterexamples WHERE book = ? AND task = ? ORDER BY id"
    return [text for (text,) in db.execute(query, (book, task))]


def _select(db: sqlite3.Connection, clause: str, *values: object) -> list[Candidate]:
    rows = db.execute(f"SELECT candidates.* FROM candidates {clause}", values)
    return [from_row(row) for row in rows]


def _select_first(db: sqlite3.Connection, clause: str, *values: object) -> Candidate | None:
    matches = _select(db, clause, *values)
    return matches[0] if matches else None


def from_row(row: sqlite3.Row | dict[str, Any]) -> Candidate:
    candidate = Candidate(**row)
    candidate.status = CandidateStatus(row["status"])
    return candidate
