"""Finding a task's best candidate over its campaign, which is all the runs of that task."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.ledger import candidates, runs
from harness.ledger.candidates import Candidate
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope, runs_in


@dataclass(frozen=True)
class _RunLeaders:
    """A run with its leaders: the baseline first, and its best last."""

    run: RunRow
    leaders: list[Candidate]

    @property
    def baseline(self) -> Candidate:
        return self.leaders[0]

    @property
    def best(self) -> Candidate:
        return self.leaders[-1]


def succession(db: sqlite3.Connection, task_runs: Sequence[RunRow]) -> list[Candidate]:
    """List the leaders of one task's runs in order of time, ending with the best.

    The list reaches back only as far as the scorer and the user's own program are those of the latest run.
    """
    comparable = _latest_comparable_runs(db, task_runs)
    if not comparable:
        return []
    best = _best_of(db, comparable)
    leaders = [leader for each in comparable for leader in each.leaders]
    leaders.sort(key=lambda leader: leader.led_from)
    return leaders[: leaders.index(best) + 1]


def latest_best(db: sqlite3.Connection, near: Path | None = None) -> Candidate | None:
    """Return the best candidate of the task that was run last.

    A rehearsal counts only if no real run has a result. Tasks at the folder `near` come first.
    """
    research_runs = runs.searches(db)
    research_runs.sort(key=lambda run: (run.book == "real", _last_started(run)), reverse=True)
    if near:
        research_runs.sort(key=lambda run: not run.is_at(near))
    for run in research_runs:
        if candidates.leaders(db, run.id):
            task_runs = runs_in(db, Scope(task=run.task, mode=run.book))
            return succession(db, [each for each in task_runs if each.kind == "research"])[-1]
    return None


def are_comparable(one: Candidate, other: Candidate) -> bool:
    """Say whether two candidates descend from the same program and were scored by the same scorer."""
    return one.lineage == other.lineage and one.scorer == other.scorer


def _latest_comparable_runs(db: sqlite3.Connection, task_runs: Sequence[RunRow]) -> list[_RunLeaders]:
    """List the runs that have a score, since the scorer or the user's program last changed."""
    comparable: list[_RunLeaders] = []
    for run in sorted(task_runs, key=_last_started):
        leaders = candidates.leaders(db, run.id)
        if not leaders:
            continue
        if comparable and not are_comparable(comparable[-1].best, leaders[-1]):
            comparable.clear()
        comparable.append(_RunLeaders(run, leaders))
    return comparable


def _best_of(db: sqlite3.Connection, comparable: Sequence[_RunLeaders]) -> Candidate:
    # A run starts from the best so far, so only a run that was resumed and has gained since can rival it.
    # A run whose start was revoked fell back to the user's own program, and so took nothing over.
    starts = [each.baseline.started_at for each in comparable if not each.baseline.is_original]
    last_start = max(starts, default=0)
    # The run that started last counts even if the clock was set back before its best was found.
    rivals = [each for each in comparable if max(each.baseline.started_at, each.best.led_from) >= last_start]
    return max(rivals, key=lambda rival: _gain_over_original(db, rival)).best


def _last_started(run: RunRow) -> float:
    return run.resumed_at or run.started_at


def _gain_over_original(db: sqlite3.Connection, rival: _RunLeaders) -> float:
    """Return a run's relative gain over the user's own program.

    Both scores are taken from that run, since the machine may have been faster in another.
    """
    original_score = candidates.ever_led(db, rival.run.id)[0].score or 0
    change = ((rival.best.score or 0) - original_score) / (abs(original_score) or 1)
    return -change if rival.run.reported_settings.direction == "minimize" else change
