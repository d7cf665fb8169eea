"""Reading a measurement from the last line that a scorer prints."""

import json
import math
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from harness.config import problems
from harness.research.evaluation.measurement import Measurement
from harness.text import clip, one_line

_MAX_METRICS = 200
_METRIC_NAME_CHARACTERS = 80
_METRIC_VALUE_CHARACTERS = 200
_FEEDBACK_CHARACTERS = 4000
_EXAMPLE_LINE = '{"valid": true, "score": 123}'


class _ScorerLine(BaseModel):
    model_config = ConfigDict(strict=True)

    valid: bool
    score: float | None = None
    metrics: dict[str, Any] | None = None
    feedback: str | None = None
    mean_of: list[str] = []


def read_measurement(stdout: str) -> Measurement:
    """Parse a scorer's output. A line that cannot be read gives the outcome "error".

    The seed is left at 0, for the caller to fill in.
    """
    last_line = stdout.strip().rpartition("\n")[2]
    try:
        result = _ScorerLine.model_validate_json(last_line)
    except ValidationError as error:
        return _unreadable(last_line, problems(error)[0])

    metrics = _shortened(result.metrics or {})
    feedback = clip(result.feedback or "", _FEEDBACK_CHARACTERS)
    if not result.valid:
        return Measurement(outcome="invalid", seed=0, metrics=metrics, feedback=feedback)
    if result.score is None:
        return _unreadable(last_line, "it has no score")
    if not math.isfinite(result.score):
        return Measurement(outcome="invalid", seed=0, feedback=f"the score is {result.score}")
    return Measurement(
        outcome="valid",
        seed=0,
        score=result.score,
        metrics=metrics,
        feedback=feedback,
        mean_of=[one_line(name, _METRIC_NAME_CHARACTERS) for name in result.mean_of[:_MAX_METRICS]],
    )


def _shortened(metrics: dict[str, Any]) -> dict[str, str]:
    return {
        one_line(name, _METRIC_NAME_CHARACTERS): clip(json.dumps(value), _METRIC_VALUE_CHARACTERS)
        for name, value in list(metrics.items())[:_MAX_METRICS]
    }


def _unreadable(line: str, problem: str) -> Measurement:
    feedback = f"the scorer's last line should be like {_EXAMPLE_LINE}, but is {one_line(line)!r} ({problem})"
    return Measurement(outcome="error", seed=0, feedback=feedback)
