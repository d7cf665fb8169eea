"""Student's t distribution, which the standard library lacks."""

import math
from functools import lru_cache

_LARGEST_T = 1000.0
_BISECTIONS = 40


def upper_tail(t: float, degrees: int) -> float:
    """Return the chance that Student's t is above `t`, by the closed form for whole degrees of freedom."""
    angle = math.atan(t / math.sqrt(degrees))
    is_odd = degrees % 2 == 1
    term = math.cos(angle) if is_odd else 1.0
    series = 0.0
    for power in range(degrees % 2, degrees - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    if is_odd:
        return 0.5 - (angle + math.sin(angle) * series) / math.pi
    return 0.5 - math.sin(angle) * series / 2


@lru_cache
def critical_value(tail: float, degrees: int) -> float:
    """Return the t whose upper tail is `tail`, found by bisection."""
    low = 0.0
    high = _LARGEST_T
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if upper_tail(middle, degrees) > tail:
            low = middle
        else:
            high = middle
    return high
