"""What a run or a campaign found, and how far that can be trusted."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

from harness.ledger import candidates, runs, steps
from harness.ledger.candidates import Candidate, CandidateStatus


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """The best candidate of a search, beside the baseline that the search began from."""

    baseline: Candidate
    best: Candidate
    maximize: bool
    self_reported: bool
    """Whether the score came from a process that the candidate ran in."""
    overruled: tuple[str, ...]
    """The promotions behind the best that the falsifier wanted killed, and the reviewer approved."""
    failing_tests: Sequence[str] = ()
    """Those that failed before any change."""
    target: float | None = None

    @property
    def target_gap(self) -> float | None:
        """How far the best is short of the target: 0 if it meets it, and None if there is no target."""
        if self.target is None:
            return None
        excess = (self.best.score or 0) - self.target
        return max(0.0, -excess if self.maximize else excess)

    @property
    def baseline_score(self) -> float | None:
        """The baseline's score as measured beside the best, if it was.

        The baseline's own record may hold a score from later rounds of measurement.
        """
        return self.best.score_of(self.baseline)

    @property
    def gain(self) -> float | None:
        """The change as a share of the baseline, and positive if better. None if the baseline is 0."""
        baseline_score = self.baseline_score
        if not baseline_score:
            return None
        change = ((self.best.score or 0) - baseline_score) / abs(baseline_score)
        return change if self.maximize else 0 - change  # `-change` would turn no gain into -0.0

    @property
    def gain_interval(self) -> tuple[float, float] | None:
        """The gain's 95% confidence interval. Only noisy scores, which are measured in pairs, have one."""
        comparison = self.best.compared_with.get(self.baseline.id)
        return comparison.interval if comparison else None


class ResultFields(TypedDict):
    """A result under the names that the JSON and the Python API share."""

    baseline_score: float | None
    best_score: float | None
    best_candidate: str | None
    gain: float | None
    gain_interval: tuple[float, float] | None
    seeds: int | None
    self_reported: bool | None
    overruled: tuple[str, ...] | None
    mean_of: tuple[str, ...] | None
    target: float | None
    target_gap: float | None


def result_fields(result: SearchResult | None) -> ResultFields:
    """Return a result's public fields. With no result, each of them is None."""
    return ResultFields(
        baseline_score=result.baseline_score if result else None,
        best_score=result.best.score if result else None,
        best_candidate=result.best.id if result else None,
        gain=result.gain if result else None,
        gain_interval=result.gain_interval if result else None,
        seeds=result.best.seeds if result else None,
        self_reported=result.self_reported if result else None,
        overruled=result.overruled if result else None,
        mean_of=tuple(result.best.mean_of) if result else None,
        target=result.target if result else None,
        target_gap=result.target_gap if result else None,
    )


def read_result(db: sqlite3.Connection, leaders: Sequence[Candidate]) -> SearchResult:
    """Read the result of a search that went from the first of these leaders to the last."""
    baseline = compared_baseline(db, leaders)
    best = leaders[-1]
    run = runs.find(db, best.run_id)
    assert run
    settings = run.reported_settings
    return SearchResult(
        baseline=baseline,
        best=best,
        maximize=settings.direction == "maximize",
        self_reported=settings.self_reported or settings.format != "harness",
        overruled=tuple(each.id for each in _promotions_behind(db, best) if _was_overruled(db, each)),
        failing_tests=steps.tests_failing_at_start(db, run.id),
        target=settings.target,
    )


def compared_baseline(db: sqlite3.Connection, leaders: Sequence[Candidate]) -> Candidate:
    """Return the baseline that the last of these leaders is compared with."""
    best = leaders[-1]
    if leaders[0].run_id != best.run_id and best.compared_with:
        # A noisy score is compared with the user's own program as it was measured in the same run.
        return candidates.ever_led(db, best.run_id)[0]
    return leaders[0]


def _promotions_behind(db: sqlite3.Connection, best: Candidate) -> Iterator[Candidate]:
    """Yield the best candidate, then each promotion that it was built on, in earlier runs too."""
    candidate: Candidate | None = best
    while candidate:
        if candidate.status != CandidateStatus.BASELINE:
            yield candidate
        previous_id = candidate.leader_id or candidate.parent_id
        candidate = candidates.find(db, previous_id) if previous_id else None


def _was_overruled(db: sqlite3.Connection, promoted: Candidate) -> bool:
    """Say whether a candidate was promoted although the falsifier wanted it killed."""
    answer = steps.answers_by_role(db, promoted.run_id, promoted.step).get("falsifier")
    return answer is not None and answer.envelope.decision == "kill"
