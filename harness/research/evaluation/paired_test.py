"""The sequential test that decides whether a candidate beats the leader, from pairs of measurements.

A pair is one measurement of each, on the same seed and one straight after the other. Its gain is the
logarithm of their ratio, so a load that slows both alike drops out.

- A gain is accepted only at a few looks, which are fixed numbers of pairs, by a one-sided test. The looks
  share the candidate's significance level, and all challengers of one leader share one false promotion rate.
- There are three looks. Quick evaluations have up to three more, which are used only if the noise would
  otherwise hide a gain of 5%.
- An outlier is clipped, by the same rule whichever side it favours. Many pairs are clipped so hard that
  the test is near to a count of wins, which holds up even if every third timing is disturbed.
- A candidate may be given up after any pair but the first, which can only lower that rate.
- A few pairs say little of their own noise, so they are judged by what else is known of it.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from harness.research.evaluation.noise import Noise
from harness.research.evaluation.significance import (
    FRESH_SEEDS,
    MIN_PAIRS,
    TAIL_OF_95_PERCENT_INTERVAL,
    change_interval,
    gain_interval,
    standard_error,
)
from harness.research.evaluation.student_t import critical_value, upper_tail

_FALSE_PROMOTION_RATE = 0.02
"""The chance that any challenger of one leader is promoted by luck, however many there are."""
_LOOKS = {1: 0.5, 2: 0.25, 4: 0.25}
"""When a gain may be accepted, in multiples of the planned pairs, each with its share of the level."""
_LOOKS_IF_QUICK = {1: 0.25, 2: 0.125, 4: 0.25, 8: 0.125, 16: 0.125, 32: 0.125}
_GAIN_WORTH_FINDING = 0.05
_DEVIATIONS_IN_MEDIAN = 1.48
"""A normal noise's standard deviation over its median size."""
PAIRS_THAT_SHOW_NOISE = 6
_CLIP_IN_MEDIANS = 2
"""For normal noise, this is Huber's usual 1.35 standard deviations."""
_MANY_PAIRS = 24
_CLIP_OF_MANY_IN_MEDIANS = 0.7
_FUTILE_T_AT_START = -2.2
_FUTILE_T_AT_END = 1.8
_POWER_MARGIN = 2.2
"""How far past the critical value a gain's expected t must be, for it to pass about 9 times in 10."""


def planned_pairs(seconds: float, confirm_seconds: float) -> int:
    """Return how many pairs come before the first look, if one evaluation takes `seconds`."""
    if seconds * FRESH_SEEDS <= confirm_seconds:
        return FRESH_SEEDS
    return max(MIN_PAIRS, math.ceil(confirm_seconds / seconds))


def is_slow(seconds: float, confirm_seconds: float) -> bool:
    """Whether an evaluation takes so long that the planned pairs are too few to show their own noise."""
    return planned_pairs(seconds, confirm_seconds) < PAIRS_THAT_SHOW_NOISE


@dataclass(frozen=True, kw_only=True)
class Pairs:
    """The scores of a candidate and another program, paired by position."""

    scores: Sequence[float]
    others: Sequence[float]
    maximize: bool
    noise: Noise = field(default_factory=Noise)
    """All that is known of the noise, from these measurements and any others."""

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def are_ratios(self) -> bool:
        """Whether the scores all lie on one side of zero. If not, a gain is a difference."""
        scores = [*self.scores, *self.others]
        return min(scores) > 0 or max(scores) < 0

    @property
    def gains(self) -> list[float]:
        """How much better the candidate did in each pair."""
        sign = 1 if self.maximize else -1
        pairs = zip(self.scores, self.others, strict=True)
        if self.are_ratios:
            sign = sign if self.scores[0] > 0 else -sign
            return [sign * (math.log(abs(score)) - math.log(abs(other))) for score, other in pairs]
        return [sign * (score - other) for score, other in pairs]

    @property
    def relative_deviation(self) -> float:
        """About how much one score varies, as a share of its size. 0 if the gains are differences."""
        if not self.are_ratios:
            return 0
        return _DEVIATIONS_IN_MEDIAN * statistics.median(map(abs, self.gains)) / math.sqrt(2)

    @property
    def is_ahead(self) -> bool:
        """Whether the candidate has the better mean, with every outlier counted in full."""
        lead = math.fsum(self.scores) - math.fsum(self.others)
        return lead > 0 if self.maximize else lead < 0

    @property
    def uses_known_noise(self) -> bool:
        """Whether the pairs are too few to show their own noise, and other measurements have shown it."""
        return len(self) < PAIRS_THAT_SHOW_NOISE and self.are_ratios and self.noise.degrees > 0

    def interval(self) -> tuple[float, float] | None:
        """Return a 95% interval for the candidate's relative gain, or None if the other's mean is 0."""
        if self.uses_known_noise:
            _, error, degrees = self.estimate()
            ratio = math.fsum(self.scores) / math.fsum(self.others)
            margin = critical_value(TAIL_OF_95_PERCENT_INTERVAL, degrees) * error
            return gain_interval(ratio, margin, higher_ratio_is_better=self.maximize == (self.scores[0] > 0))
        change = change_interval(self.scores, self.others)
        if change is None or self.maximize:
            return change
        return -change[1], -change[0]

    def p_value(self) -> float:
        """Return the chance of so good a result, if the two programs are alike."""
        gains = _clipped(self.gains)
        if _are_many(gains):
            # Each gain's sign is then a coin's toss. Student's t would flatter gains that are all of a size.
            return statistics.NormalDist().cdf(-math.fsum(gains) / math.hypot(*gains))
        mean, error, degrees = self.estimate()
        return upper_tail(_t_value(mean, error), degrees)

    def estimate(self) -> tuple[float, float, int]:
        """Return the mean gain, its standard error, and that error's degrees of freedom."""
        gains = _clipped(self.gains)
        mean = statistics.fmean(gains)
        error = standard_error(gains)
        if not self.uses_known_noise:
            return mean, error, len(self) - 1
        known_error = self.noise.deviation * math.sqrt(2 / len(self))
        return mean, max(error, known_error), self.noise.degrees


@dataclass(frozen=True, kw_only=True)
class PairedTest:
    """The test for one candidate."""

    planned: int
    """How many pairs come before the first look."""
    tried: int
    """The candidate's number since the last promotion. The higher it is, the stricter the test."""
    affordable: float = 0
    """How many pairs the task's time allows, if that is more than three looks take."""

    @classmethod
    def for_evaluations(cls, seconds: float, confirm_seconds: float, *, tried: int) -> Self:
        """Return the test for evaluations that take `seconds`. Quick ones get more pairs in the same time."""
        affordable = max(_LOOKS) * confirm_seconds / seconds if seconds else 0
        return cls(planned=planned_pairs(seconds, confirm_seconds), tried=tried, affordable=affordable)

    def max_pairs(self, relative_deviation: float = 0) -> int:
        """Return the most pairs that it takes, given how much one score varies, as a share of its size."""
        count = self.planned * max(_LOOKS)
        while (
            self.smallest_gain(relative_deviation, count) > _GAIN_WORTH_FINDING
            and 2 * count <= self.affordable
            and self._level_at(2 * count)
        ):
            count *= 2
        return count

    def verdict(self, pairs: Pairs) -> bool | None:
        """Whether the gain is real. None asks for another pair."""
        count = len(pairs)
        if count < MIN_PAIRS:
            return None
        knows_noise = count >= PAIRS_THAT_SHOW_NOISE or pairs.uses_known_noise
        level = self._level_at(count)
        if level and knows_noise and pairs.is_ahead and pairs.p_value() <= level:
            return True
        mean, error, _ = pairs.estimate()
        last = self.max_pairs(pairs.relative_deviation)
        if count >= last or self._is_futile(_t_value(mean, error), count, last):
            return False
        return None

    def smallest_gain(self, deviation: float, count: int) -> float:
        """Return the mean gain that passes 9 times in 10 in `count` pairs, given one score's deviation."""
        t = critical_value(self._level_at(count), count - 1) + _POWER_MARGIN
        return t * deviation * math.sqrt(2 / count)

    def _level_at(self, count: int) -> float:
        """Return the level of the look after `count` pairs, or 0 if there is none."""
        multiple, remainder = divmod(count, self.planned)
        if remainder:
            return 0
        share = 1 / (self.tried * (self.tried + 1))  # over all candidates, these add up to 1
        is_quick = 2 * self.planned * max(_LOOKS) <= self.affordable
        return _FALSE_PROMOTION_RATE * share * (_LOOKS_IF_QUICK if is_quick else _LOOKS).get(multiple, 0)

    def _is_futile(self, t: float, count: int, last: int) -> bool:
        """Whether the pairs that are left have little chance to show a gain."""
        progress = math.sqrt(count / last)
        limit = _FUTILE_T_AT_START + (_FUTILE_T_AT_END - _FUTILE_T_AT_START) * progress
        if count < PAIRS_THAT_SHOW_NOISE:  # so few pairs may agree by chance, which gives a large t
            if self.planned >= PAIRS_THAT_SHOW_NOISE and count == MIN_PAIRS:
                return False
            limit = min(limit, 0) * PAIRS_THAT_SHOW_NOISE / count
        return t <= limit


def _t_value(mean: float, error: float) -> float:
    if error:
        return mean / error
    return math.inf if mean > 0 else -math.inf


def _are_many(gains: Sequence[float]) -> bool:
    return sum(gain != 0 for gain in gains) >= _MANY_PAIRS


def _clipped(gains: Sequence[float]) -> list[float]:
    """Limit each gain's size. Ties are left out of the limit, so a gain on only some seeds still counts."""
    sizes = [abs(gain) for gain in gains if gain]
    medians = _CLIP_OF_MANY_IN_MEDIANS if _are_many(gains) else _CLIP_IN_MEDIANS
    limit = medians * statistics.median(sizes) if sizes else 0
    return [max(-limit, min(gain, limit)) for gain in gains]
