"""Rules for ending a series of runs once its mean is clearly above or below a threshold."""

from __future__ import annotations

import math
import statistics
from abc import ABC, abstractmethod
from dataclasses import dataclass

_NO_SPREAD = 1e-10


@dataclass
class EarlyStopDecision:
    should_stop: bool
    prediction: str
    confidence: float
    trials_used: int
    reason: str | None = None


class EarlyStopMethod(ABC):
    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def check(self, scores: list[float], threshold: float) -> EarlyStopDecision: ...

    def reset(self) -> None:  # noqa: B027 - only a rule that keeps state needs it
        """Is called before the first run."""


class NoEarlyStop(EarlyStopMethod):
    @property
    def name(self) -> str:
        return "no_early_stop"

    def check(self, scores: list[float], threshold: float) -> EarlyStopDecision:
        return EarlyStopDecision(False, "uncertain", 0.5, len(scores))


class _ByStandardErrors(EarlyStopMethod):
    min_trials: int

    @abstractmethod
    def _predict(self, lead: float, count: int) -> tuple[str, float]:
        """A prediction and its confidence. The mean is `lead` standard errors above the threshold."""

    def check(self, scores: list[float], threshold: float) -> EarlyStopDecision:
        count, (prediction, confidence) = len(scores), ("uncertain", 0.5)
        if count >= self.min_trials and all(map(math.isfinite, scores)):
            scores = [float(score) for score in scores]
            lead = statistics.fmean(scores) - threshold
            error = statistics.stdev(scores) / math.sqrt(count) if count > 1 else self._error_of_one()
            if error < _NO_SPREAD:
                prediction, confidence = "beats" if lead > 0 else "fails", 1.0
            elif not math.isnan(error):
                prediction, confidence = self._predict(lead / error, count)
        return EarlyStopDecision(prediction != "uncertain", prediction, confidence, count)

    def _error_of_one(self) -> float:
        return math.nan


@dataclass
class BayesianEarlyStop(_ByStandardErrors):
    prob_cutoff: float = 0.05
    min_trials: int = 2

    @property
    def name(self) -> str:
        return f"bayesian_p{self.prob_cutoff}"

    def _predict(self, lead: float, count: int) -> tuple[str, float]:
        return _by_chance(lead, self.prob_cutoff)

    def _error_of_one(self) -> float:
        return 1.0


@dataclass
class ConfidenceIntervalEarlyStop(_ByStandardErrors):
    confidence: float = 0.90
    min_trials: int = 3

    @property
    def name(self) -> str:
        return f"ci_{int(self.confidence * 100)}"

    def _predict(self, lead: float, count: int) -> tuple[str, float]:
        if _share_within(abs(lead), count - 1) <= self.confidence:
            return "uncertain", self.confidence
        return "beats" if lead > 0 else "fails", self.confidence


@dataclass
class HybridEarlyStop(_ByStandardErrors):
    prob_cutoff: float = 0.05
    ci_confidence: float = 0.90
    min_trials: int = 3

    @property
    def name(self) -> str:
        return "hybrid"

    def _predict(self, lead: float, count: int) -> tuple[str, float]:
        if lead < 0 and _share_within(-lead, count - 1) > self.ci_confidence:
            return "fails", self.ci_confidence
        return _by_chance(lead, self.prob_cutoff)


def create_early_stop_method(
    method: str = "none", prob_cutoff: float = 0.05, ci_confidence: float = 0.90, min_trials: int = 3
) -> EarlyStopMethod:
    rules: dict[str, EarlyStopMethod] = {
        **dict.fromkeys(("none", "no_early_stop"), NoEarlyStop()),
        **dict.fromkeys(
            ("ci", "confidence_interval"), ConfidenceIntervalEarlyStop(ci_confidence, min_trials)
        ),
        "bayesian": BayesianEarlyStop(prob_cutoff, min_trials),
        "hybrid": HybridEarlyStop(prob_cutoff, ci_confidence, min_trials),
    }
    if method.lower() not in rules:
        raise ValueError(f"early_stop_method is {method!r}; expected one of: {', '.join(rules)}")
    return rules[method.lower()]


def _by_chance(lead: float, cutoff: float) -> tuple[str, float]:
    chance = statistics.NormalDist().cdf(lead)
    if chance < cutoff:
        return "fails", 1 - chance
    return "beats" if chance > 1 - cutoff else "uncertain", chance


def _share_within(t: float, degrees: int) -> float:
    """The share of Student's distribution between -t and t, by its finite series."""
    angle, odd = math.atan(t / math.sqrt(degrees)), degrees % 2
    total, term = 0.0, math.cos(angle) if odd else 1.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
