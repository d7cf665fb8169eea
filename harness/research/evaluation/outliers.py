"""Finding the scores that lie far from the rest: disturbed timings, and failures that a mean would hide."""

import statistics
from collections.abc import Sequence

_VALUES_THAT_SHOW_OUTLIERS = 12
_OUTLIER_IN_MEDIAN_DEVIATIONS = 5
"""For normal noise, this is 3.4 standard deviations."""
_COLLAPSE_FACTOR = 10
"""How many times worse a score must be, to count as a failure."""


def outliers(values: Sequence[float]) -> set[int]:
    """Return the positions of the values that lie far from the rest, on either side."""
    if len(values) < _VALUES_THAT_SHOW_OUTLIERS:
        return set()
    middle = statistics.median(values)
    deviations = [abs(value - middle) for value in values]
    limit = _OUTLIER_IN_MEDIAN_DEVIATIONS * statistics.median(deviations)
    return {position for position, deviation in enumerate(deviations) if deviation > limit > 0}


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
