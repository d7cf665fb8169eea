"""The plan of a night: episodes of trouble, one after another, with a calm spell before each."""

import time
from dataclasses import dataclass

MINUTE = 60
HOUR = 3600
# A waiting role pauses for up to 5 minutes, makes a trial, and gets its answer within 11 more. With a shorter
# calm, two episodes could add up to one outage.
_CALM_SECONDS = 18 * MINUTE
_CALM_ANSWERS = 4

LONGEST_SECONDS = {
    "503": 2 * HOUR,
    "network": 2 * HOUR,
    "reviewer_down": 2 * HOUR,
    "error_in_200": HOUR,
    "rate_limit_storm": 40 * MINUTE,
    "402": HOUR,
    "upstream_400": 6 * MINUTE,
    "cut": 30 * MINUTE,
    "silent": 2 * HOUR,
    "suspend": 6 * HOUR,
}


@dataclass(frozen=True)
class Episode:
    kind: str
    seconds: float


class Episodes:
    """Every kind once, in an order and with lengths drawn from the seed. One lasts the full two hours."""

    def __init__(self, random):
        kinds = random.sample(list(LONGEST_SECONDS), len(LONGEST_SECONDS))
        longest = random.choice([kind for kind in kinds if LONGEST_SECONDS[kind] == 2 * HOUR])
        self._planned = [
            Episode(kind, LONGEST_SECONDS[kind] * (1 if kind == longest else random.uniform(0.05, 1)))
            for kind in kinds
        ]
        self.played = []
        self._current = None
        self._changed_at = time.time()
        self._answers = 0

    @property
    def are_over(self):
        return not self._planned and self._current is None

    def count_answer(self):
        if self._current is None:
            self._answers += 1

    def current(self):
        """Return the episode that is on now, or None in a calm spell."""
        now = time.time()
        if self._current and now >= self._changed_at + self._current.seconds:
            self._changed_at += self._current.seconds
            self._current = None
            self._answers = 0
        is_rested = now >= self._changed_at + _CALM_SECONDS and self._answers >= _CALM_ANSWERS
        if self._current is None and self._planned and is_rested:
            self._current = self._planned.pop()
            self._changed_at = now
            self.played.append(self._current)
        return self._current
