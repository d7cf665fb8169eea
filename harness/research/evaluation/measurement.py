"""What an evaluation found, and reading it from the scorer's last line."""

import json
import math
import statistics
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from harness.config import problems
from harness.research.evaluation.significance import standard_error
from harness.text import clip, one_line

_MAX_METRICS = 200
_MAX_FEEDBACK = 4000


class Worker(BaseModel):
    name: str
    sandbox: str


class Comparison(BaseModel):
    """What another program scored on the same seeds, measured in turn with this one."""

    score: float
    error: float
    pairs: int
    interval: tuple[float, float] | None
    """Where this one's relative gain over it lies, with 95% confidence. None if the other scores 0."""


class Measurement(BaseModel):
    outcome: Literal["valid", "invalid", "error"]
    """An error is the fault of a trusted step, and says nothing about the candidate."""
    seed: int
    score: float | None = None
    """Finite, and present only when valid."""
    metrics: dict[str, str] = {}
    feedback: str = ""
    build_failed: bool = False
    repeats: int = 1
    error: float = 0
    """The standard error of the score, where that is a mean of repeats that differ."""
    worker: Worker | None = None
    """Where on a cluster it was taken."""
    mean_of: list[str] = []
    """The metrics that the score is the mean of, where another tool's evaluator gives no score of its own."""
    seconds: float = 0
    """How long one evaluation took."""
    seeds: int = 1
    """How many fresh seeds the program has passed."""
    beside: dict[str, Comparison] = {}
    """By the other candidate's id."""
    has_varied: bool = False
    """Whether the program has been seen to give another score than it gave at first."""
    program_was_read: bool = True
    """False only if the build step is known to have opened no editable file."""

    @property
    def why_not_valid(self) -> str:
        return self.feedback or 'the scorer says "valid": false'

    @property
    def is_exact(self) -> bool:
        """Whether the score has never been seen to vary, so that it can be compared as it stands."""
        return not (self.error or self.beside or self.has_varied)


class _ScorerLine(BaseModel):
    model_config = ConfigDict(strict=True)

    valid: bool
    score: float | None = None
    metrics: dict[str, Any] | None = None
    feedback: str | None = None
    mean_of: list[str] = []


def mean_of(repeats: Sequence[Measurement]) -> Measurement:
    scores = [repeat.score or 0 for repeat in repeats]
    mean = {"score": statistics.mean(scores), "repeats": len(scores), "error": standard_error(scores)}
    return repeats[0].model_copy(update=mean | {"seeds": len(scores), "worker": None})


def read_measurement(stdout: str, seed: int) -> Measurement:
    def error(problem: str) -> Measurement:
        expected = '{"valid": true, "score": 123}'
        feedback = f"the scorer's last line should be like {expected}, but is {one_line(last)!r} ({problem})"
        return Measurement(outcome="error", seed=seed, feedback=feedback)

    last = stdout.strip().rpartition("\n")[2]
    try:
        line = _ScorerLine.model_validate_json(last)
    except ValidationError as invalid:
        return error(problems(invalid)[0])
    shown = list((line.metrics or {}).items())[:_MAX_METRICS]
    metrics = {one_line(name, 80): clip(json.dumps(value), 200) for name, value in shown}
    feedback = clip(line.feedback or "", _MAX_FEEDBACK)
    if not line.valid:
        return Measurement(outcome="invalid", seed=seed, metrics=metrics, feedback=feedback)
    if line.score is None:
        return error("it has no score")
    if not math.isfinite(line.score):
        return Measurement(outcome="invalid", seed=seed, feedback=f"the score is {line.score}")
    averaged = [one_line(name, 80) for name in line.mean_of[:_MAX_METRICS]]
    return Measurement(
        outcome="valid", seed=seed, score=line.score, metrics=metrics, feedback=feedback, mean_of=averaged
    )
