"""Standard errors and intervals for paired scores. The test for a promotion is in `paired_test.py`."""

import math
import statistics
from collections.abc import Sequence

from harness.research.evaluation.student_t import critical_value

MIN_PAIRS = 2
FRESH_SEEDS = 24
"""How many more seeds a gain must pass. A program that fails one seed in five then passes 1 time in 265."""
EXTRA_SEEDS_AFTER_CRASH = 14
"""How many more keep that under 1 in 200, where one crash that does not repeat is forgiven."""
CLEAR_GAIN_IN_STANDARD_ERRORS = 3
TAIL_OF_95_PERCENT_INTERVAL = 0.025

_LARGEST_MARGIN = 100  # keeps an interval finite


def standard_error(values: Sequence[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values))


def is_clear_gain(gains: Sequence[float]) -> bool:
    """Whether a fixed number of paired gains are well beyond their noise.

    It chooses among programs that have led before. A new candidate needs `PairedTest`.
    """
    return statistics.mean(gains) > CLEAR_GAIN_IN_STANDARD_ERRORS * standard_error(gains)


def change_interval(scores: Sequence[float], others: Sequence[float]) -> tuple[float, float] | None:
    """Return a 95% interval for the relative change from the mean of `others` to that of `scores`.

    The two are paired by position. There is no interval if the mean of `others` is 0.
    """
    base = statistics.mean(others)
    if not base:
        return None
    ratio = statistics.mean(scores) / base
    residuals = [score - ratio * other for score, other in zip(scores, others, strict=True)]
    t = critical_value(TAIL_OF_95_PERCENT_INTERVAL, len(scores) - 1)
    margin = t * standard_error(residuals) / abs(base)

    if ratio > margin:  # on a log scale, where a ratio's errors are nearer to normal
        low_ratio = ratio * math.exp(-margin / ratio)
        high_ratio = ratio * math.exp(margin / ratio)
    else:
        low_ratio = ratio - margin
        high_ratio = ratio + margin
    if min(scores) >= 0 and min(others) >= 0:
        low_ratio = max(low_ratio, 0)

    sign = math.copysign(1, base)
    low, high = sorted([sign * (low_ratio - 1), sign * (high_ratio - 1)])
    return low, high


def gain_interval(ratio: float, margin: float, *, higher_ratio_is_better: bool) -> tuple[float, float]:
    """Return the interval of a relative gain, from a ratio of scores and the margin of its logarithm."""
    low = ratio * math.exp(-margin) - 1
    high = ratio * math.exp(min(margin, _LARGEST_MARGIN)) - 1
    return (low, high) if higher_ratio_is_better else (-high, -low)
