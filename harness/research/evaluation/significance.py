"""Telling a gain from luck: a paired t-test that stops early, and grows stricter with each candidate."""

import math
import statistics
from collections.abc import Sequence

_FALSE_GAINS = 0.02
"""The chance that any challenger of one leader is promoted by luck, however many there are."""
_LOOKS = {6: 1.0, 12: 1.5, 24: 2.0, 48: math.inf}
"""After so many pairs, the t below which more are not worth taking."""
FEWEST_PAIRS = 3
FRESH_SEEDS = 24
"""With the seed that found it, so many let a program that fails one seed in five through 1 time in 265."""
SEEDS_AFTER_A_CRASH = 14
"""So many more keep that under 1 in 200, where one crash that does not repeat is forgiven."""
_COLLAPSE = 10
"""How many times worse a score must be, to count as a failure."""
_CLEAR_T = 3


def standard_error(values: Sequence[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values))


def verdict(gains: Sequence[float], tried: int) -> bool | None:
    """None asks for another pair. This is the `tried`th candidate since the last gain."""
    if len(gains) >= FEWEST_PAIRS and statistics.mean(gains) <= 0:
        return False
    if len(gains) not in _LOOKS:
        return None
    error = standard_error(gains)
    t = statistics.mean(gains) / error if error else math.inf
    share = 1 / (tried * (tried + 1))  # these add up to 1
    if upper_tail(t, len(gains) - 1) <= _FALSE_GAINS * share / len(_LOOKS):
        return True
    return False if t < _LOOKS[len(gains)] else None


def is_clear(gains: Sequence[float]) -> bool:
    """Whether these paired gains are well beyond their noise."""
    return statistics.mean(gains) > _CLEAR_T * standard_error(gains)


def collapses(scores: Sequence[float], others: Sequence[float], maximize: bool) -> list[float]:
    """The `scores` that are worse by an order of magnitude than any of the `others`, or than usual.

    A mean can hide them: where higher is better, a score of 0 takes only a little off it.
    """
    sign = -1 if maximize else 1
    ours = [sign * score for score in scores]
    theirs = [sign * score for score in others]
    worst = max(theirs)
    best = min(theirs)
    usual = statistics.median(theirs)
    limit = _far_worse_than(worst)
    if best * worst <= 0:  # near zero, any two small numbers may be far apart as a ratio
        limit = max(limit, 2 * worst - best)
    elif worst <= _far_worse_than(usual):  # the others are steady, so the task has no such tail of its own
        limit = min(limit, max(worst, _far_worse_than(statistics.median(ours))))
    return [sign * cost for cost in ours if cost > limit]


def _far_worse_than(cost: float) -> float:
    return max(cost * _COLLAPSE, cost / _COLLAPSE)


def change_interval(scores: Sequence[float], others: Sequence[float]) -> tuple[float, float] | None:
    """A 95% interval for the relative change from the mean of `others` to that of `scores`, pair by pair."""
    if not (base := statistics.mean(others)):
        return None
    ratio = statistics.mean(scores) / base
    residuals = [score - ratio * other for score, other in zip(scores, others, strict=True)]
    margin = t_beyond(0.025, len(scores) - 1) * standard_error(residuals) / abs(base)
    if ratio > margin:  # on a log scale, where a ratio's errors are nearer to normal
        ends = (ratio * math.exp(-margin / ratio), ratio * math.exp(margin / ratio))
    else:
        ends = (ratio - margin, ratio + margin)
    if min(scores) >= 0 and min(others) >= 0:
        ends = (max(ends[0], 0), ends[1])
    low, high = sorted(math.copysign(1, base) * (end - 1) for end in ends)
    return low, high


def upper_tail(t: float, degrees: int) -> float:
    """The chance that Student's t is above `t`, in its closed form for whole degrees of freedom."""
    angle = math.atan(t / math.sqrt(degrees))
    is_odd = degrees % 2
    term = math.cos(angle) if is_odd else 1.0
    series = 0.0
    for power in range(is_odd, degrees - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    if is_odd:
        return 0.5 - (angle + math.sin(angle) * series) / math.pi
    return 0.5 - math.sin(angle) * series / 2


def t_beyond(tail: float, degrees: int) -> float:
    """The t that has this upper tail, by bisection."""
    low = 0.0
    high = 1000.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if upper_tail(middle, degrees) > tail else (low, middle)
    return high
