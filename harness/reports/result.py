"""What a run or a campaign found, and how far that can be trusted."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.ledger import calls, candidates, runs
from harness.ledger.candidates import Candidate, CandidateStatus


@dataclass(frozen=True)
class Result:
    baseline: Candidate
    best: Candidate
    maximize: bool
    self_reported: bool
    """Whether the score came from a process that the candidate ran in."""
    overruled: tuple[str, ...]
    """The promotions behind the best that the falsifier wanted killed, and the reviewer approved."""

    @property
    def baseline_score(self) -> float | None:
        """As measured beside the best, if it was. The baseline's own record may be from later rounds."""
        paired = self.best.compared_with.get(self.baseline.id)
        return float(paired["score"]) if paired else self.baseline.score

    @property
    def gain(self) -> float | None:
        """As a share of the baseline, and positive if better. None if the baseline is 0."""
        if not (baseline := self.baseline_score):
            return None
        change = ((self.best.score or 0) - baseline) / abs(baseline)
        return change if self.maximize else 0 - change

    @property
    def gain_interval(self) -> tuple[float, float] | None:
        """With 95% confidence. None unless the two were measured in pairs, as noisy scores are."""
        interval = self.best.compared_with.get(self.baseline.id, {}).get("interval")
        return (interval[0], interval[1]) if interval else None

    def as_json(self) -> dict[str, Any]:
        return {
            "baseline_score": self.baseline_score,
            "best_score": self.best.score,
            "best_candidate": self.best.id,
            "gain": self.gain,
            "gain_interval": self.gain_interval,
            "seeds": self.best.seeds,
            "self_reported": self.self_reported,
            "overruled": self.overruled,
            "mean_of": tuple(self.best.mean_of),
        }


NO_RESULT: dict[str, Any] = dict.fromkeys(
    [
        "baseline_score",
        "best_score",
        "best_candidate",
        "gain",
        "gain_interval",
        "seeds",
        "self_reported",
        "overruled",
        "mean_of",
    ]
)


def result_of(db: sqlite3.Connection, leaders: Sequence[Candidate]) -> Result:
    """From the first of these leaders to the last."""
    baseline = leaders[0]
    best = leaders[-1]
    if baseline.run_id != best.run_id and best.compared_with:
        baseline = candidates.ever_led(db, best.run_id)[0]  # the user's own program, measured beside the best
    run = runs.find(db, best.run_id)
    assert run
    overruled = tuple(each.id for each in _promotions_behind(db, best) if _was_overruled(db, each))
    return Result(
        baseline,
        best,
        run.settings["direction"] == "maximize",
        run.settings["format"] != "harness",
        overruled,
    )


def _promotions_behind(db: sqlite3.Connection, best: Candidate) -> Iterator[Candidate]:
    """The best itself, then each leader that it was built on, in earlier runs too."""
    found: Candidate | None = best
    while found:
        if found.status != CandidateStatus.BASELINE:
            yield found
        before = found.leader_id or found.parent_id
        found = candidates.find(db, before) if before else None


def _was_overruled(db: sqlite3.Connection, promoted: Candidate) -> bool:
    answer = calls.result_of(db, promoted.run_id, f"{promoted.step}/falsifier")
    return bool(answer and json.loads(answer)["envelope"]["decision"] == "kill")
