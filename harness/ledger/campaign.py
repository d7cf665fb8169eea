"""A task's best over all its runs."""

import sqlite3
from collections.abc import Sequence

from harness.ledger import candidates, runs
from harness.ledger.candidates import Candidate
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope, runs_in


def succession(db: sqlite3.Connection, of_one_task: Sequence[RunRow]) -> list[Candidate]:
    """The leaders of these runs in order of time, ending with the best.

    It reaches back only as far as the scorer and the user's own program are those of the latest run.
    """
    comparable: list[tuple[RunRow, list[Candidate]]] = []
    for run in sorted(of_one_task, key=_last_started):
        if leaders := candidates.leaders(db, run.id):
            if comparable and not are_comparable(comparable[-1][1][-1], leaders[-1]):
                comparable.clear()
            comparable.append((run, leaders))
    if not comparable:
        return []
    # A run starts from the best so far, so only what was resumed and gained since then can rival its own.
    # One whose start was revoked fell back to the user's own program, and so took over nothing.
    starts = [leaders[0].started_at for _, leaders in comparable if not leaders[0].id.endswith("-original")]
    last_start = max(starts, default=0)
    rivals = [(run, leaders[-1]) for run, leaders in comparable if leaders[-1].led_from >= last_start]
    best = max(rivals, key=lambda rival: _gain_over_original(db, *rival))[1]
    in_order = sorted((c for _, leaders in comparable for c in leaders), key=lambda c: c.led_from)
    return in_order[: in_order.index(best) + 1]


def latest_best(db: sqlite3.Connection) -> Candidate | None:
    """The best of the task that was run last. A rehearsal counts only if no real run has a result."""
    research = [run for run in runs.every(db) if run.kind == "research"]
    for run in sorted(research, key=lambda run: (run.book == "real", _last_started(run)), reverse=True):
        if candidates.leaders(db, run.id):
            of_task = runs_in(db, Scope(task=run.task, book=run.book))
            return succession(db, [each for each in of_task if each.kind == "research"])[-1]
    return None


def are_comparable(one: Candidate, other: Candidate) -> bool:
    return (one.lineage, one.scorer) == (other.lineage, other.scorer)


def _last_started(run: RunRow) -> float:
    return run.resumed_at or run.started_at


def _gain_over_original(db: sqlite3.Connection, run: RunRow, best: Candidate) -> float:
    """As measured in its own run, since the machine may have been faster in another."""
    original = candidates.ever_led(db, run.id)[0].score or 0
    change = ((best.score or 0) - original) / (abs(original) or 1)
    return -change if run.settings["direction"] == "minimize" else change
