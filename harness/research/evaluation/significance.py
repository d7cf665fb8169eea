"""Statistics on scores that were measured side by side. The test of a gain is in `paired_test.py`."""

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

_COLLAPSE_FACTOR = 10
"""How many times worse a score must be, to count as a failure."""
_LARGEST_MARGIN = 100  # keeps an interval finite
_VALUES_THAT_SHOW_OUTLIERS = 12
_OUTLIER_IN_MEDIAN_DEVIATIONS = 5
"""For normal noise, this is 3.4 standard deviations."""


def standard_error(values: Sequence[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values))


def outliers(values: Sequence[float]) -> set[int]:
    """Return the positions of the values that lie far from the rest, on either side."""
    if len(values) < _VALUES_THAT_SHOW_OUTLIERS:
        return set()
    middle = statistics.median(values)
    deviations = [abs(value - middle) for value in values]
    limit = _OUTLIER_IN_MEDIAN_DEVIATIONS * statistics.median(deviations)
    return {position for position, deviation in enumerate(deviations) if deviation > limit > 0}


def is_clear_gain(gains: Sequence[float]) -> bool:
    """Whether these paired gains are well beyond their noise."""
    return statistics.mean(gains) > CLEAR_GAIN_IN_STANDARD_ERRORS * standard_error(gains)


def collapsed_scores(scores: Sequence[float], others: Sequence[float], *, maximize: bool) -> list[float]:
    """Return the `scores` that are ten times worse than any of the `others`, or than is usual for them.

    A mean can hide them: where higher is better, a score of 0 takes only a little off it.
    """
    sign = -1 if maximize else 1  # as costs, so that higher is always worse
    costs = [sign * score for score in scores]
    other_costs = [sign * score for score in others]
    worst_other = max(other_costs)
    best_other = min(other_costs)

    limit = _far_worse_than(worst_other)
    if best_other * worst_other <= 0:
        # Near zero, any two small numbers may be far apart as a ratio.
        limit = max(limit, 2 * worst_other - best_other)
    elif worst_other <= _far_worse_than(statistics.median(other_costs)):
        # The others are steady, so the task has no such tail of its own.
        far_worse_than_usual = _far_worse_than(statistics.median(costs))
        limit = min(limit, max(worst_other, far_worse_than_usual))
    return [sign * cost for cost in costs if cost > limit]


def _far_worse_than(cost: float) -> float:
    return max(cost * _COLLAPSE_FACTOR, cost / _COLLAPSE_FACTOR)  # the second is for a negative cost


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
