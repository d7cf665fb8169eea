"""Telling a gain from luck: a paired t-test that stops early, and grows stricter with each candidate."""

import math
import statistics
from collections.abc import Sequence

_FALSE_GAINS = 0.02
"""The chance that any challenger of one leader is promoted by luck, however many there are."""
_LOOKS = {6: 1.0, 12: 1.5, 24: 2.0, 48: math.inf}
"""After so many pairs, the t below which more are not worth taking."""
_FEWEST_PAIRS = 3


def standard_error(values: Sequence[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values))


def verdict(gains: Sequence[float], tried: int) -> bool | None:
    """None asks for another pair. This is the `tried`th candidate since the last gain."""
    if len(gains) >= _FEWEST_PAIRS and statistics.mean(gains) <= 0:
        return False
    if len(gains) not in _LOOKS:
        return None
    error = standard_error(gains)
    t = statistics.mean(gains) / error if error else math.inf
    share = 1 / (tried * (tried + 1))  # these add up to 1
    if upper_tail(t, len(gains) - 1) <= _FALSE_GAINS * share / len(_LOOKS):
        return True
    return False if t < _LOOKS[len(gains)] else None


def upper_tail(t: float, degrees: int) -> float:
    """Of Student's t, in the closed form that it has for odd degrees of freedom."""
    angle = math.atan(t / math.sqrt(degrees))
    term, series = math.cos(angle), 0.0
    for power in range(1, degrees - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 0.5 - (angle + math.sin(angle) * series) / math.pi
