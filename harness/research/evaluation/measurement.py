"""The result of evaluating a program. These models are stored, so their field names are fixed."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from harness.research.evaluation.significance import standard_error

_DIGITS_OF_ERROR = 3


class WorkerInfo(BaseModel):
    """The cluster worker that took a measurement."""

    name: str
    sandbox: str


class Comparison(BaseModel):
    """What another program scored on the same seeds, measured in turn with this one."""

    score: float
    error: float
    pairs: int
    interval: tuple[float, float] | None
    """The 95% interval of this program's relative gain over the other. None if the other scores 0."""


class Measurement(BaseModel):
    """The result of one evaluation, or the mean of several."""

    outcome: Literal["valid", "invalid", "error"]
    """An error is the fault of a trusted step, and says nothing about the candidate."""
    seed: int
    score: float | None = None
    """Finite, and present only when valid."""
    metrics: dict[str, str] = {}
    feedback: str = ""
    build_failed: bool = False
    repeats: int = 1
    """How many evaluations the score is the mean of."""
    error: float = 0
    """The standard error of the score, where that is a mean of repeats that differ."""
    worker: WorkerInfo | None = None
    """Where on a cluster it was taken."""
    mean_of: list[str] = []
    """The metrics that the score is the mean of, where another tool's evaluator gives no score of its own."""
    seconds: float = 0
    """How long one evaluation took."""
    program_seconds: float | None = None
    """How long its bench or build step took. None if that is not known."""
    seeds: int = 1
    """How many fresh seeds the program has passed."""
    beside: dict[str, Comparison] = {}
    """The candidates that were measured in turn with this one, by id."""
    has_varied: bool = False
    """Whether the program has been seen to give another score than it gave at first."""
    program_was_read: bool = True
    """False only if the build step is known to have opened no editable file."""
    log: str = ""
    """What the bench or build step printed, with the middle of a long output left out."""

    @property
    def why_not_valid(self) -> str:
        return self.feedback or 'the scorer says "valid": false'

    @property
    def is_exact(self) -> bool:
        """Whether the score has never been seen to vary, so that it can be compared as it stands."""
        return not (self.error or self.beside or self.has_varied)


def scores_of(measurements: Sequence[Measurement]) -> list[float]:
    """Return the scores of valid measurements."""
    return [measurement.score or 0 for measurement in measurements]


def total_seconds(measurements: Sequence[Measurement]) -> float:
    return sum(measurement.seconds for measurement in measurements)


def average(repeats: Sequence[Measurement]) -> Measurement:
    """Combine valid measurements of one program into their mean. Metrics and feedback are the first one's."""
    scores = scores_of(repeats)
    mean, error = statistics.mean(scores), standard_error(scores)
    if 0 < error < math.inf:  # digits far below the noise would only clutter logs and briefs
        mean = round(mean, _DIGITS_OF_ERROR - 1 - math.floor(math.log10(error)))
    return repeats[0].model_copy(
        update={
            "score": mean,
            "repeats": len(scores),
            "error": error,
            "seeds": len(scores),
            "seconds": statistics.median_low(each.seconds for each in repeats),  # the first may have built
            "worker": None,
        }
    )
