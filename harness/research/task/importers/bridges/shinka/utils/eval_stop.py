"""Rules for ending a series of runs once its mean is clearly above or below a threshold."""

from __future__ import annotations

import math
import statistics
from abc import ABC, abstractmethod
from dataclasses import dataclass

_NEGLIGIBLE_ERROR = 1e-10
_UNDECIDED = ("uncertain", 0.5)


@dataclass
class EarlyStopDecision:
    """Whether to stop, with the prediction behind that: "beats", "fails" or "uncertain"."""

    should_stop: bool
    prediction: str
    confidence: float
    trials_used: int
    reason: str | None = None


class EarlyStopMethod(ABC):
    """A rule that decides, after each run, whether more runs are needed."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def check(self, scores: list[float], threshold: float) -> EarlyStopDecision: ...

    def reset(self) -> None:  # noqa: B027 - only a rule that keeps state needs it
        """Clear any state, before the first run."""


class NoEarlyStop(EarlyStopMethod):
    """Never stops early."""

    @property
    def name(self) -> str:
        return "no_early_stop"

    def check(self, scores: list[float], threshold: float) -> EarlyStopDecision:
        return EarlyStopDecision(
            should_stop=False, prediction="uncertain", confidence=0.5, trials_used=len(scores)
        )


class _StandardErrorRule(EarlyStopMethod):
    """A rule that goes by how many standard errors the mean is from the threshold."""

    min_trials: int

    @abstractmethod
    def _predict(self, z_score: float, count: int) -> tuple[str, float]:
        """Return a prediction and its confidence, for a mean `z_score` standard errors over the threshold."""

    def check(self, scores: list[float], threshold: float) -> EarlyStopDecision:
        prediction, confidence = self._predict_from_scores(scores, threshold)
        return EarlyStopDecision(
            should_stop=prediction != "uncertain",
            prediction=prediction,
            confidence=confidence,
            trials_used=len(scores),
        )

    def _predict_from_scores(self, scores: list[float], threshold: float) -> tuple[str, float]:
        count = len(scores)
        if count < self.min_trials or not all(map(math.isfinite, scores)):
            return _UNDECIDED
        scores = [float(score) for score in scores]
        margin = statistics.fmean(scores) - threshold
        error = statistics.stdev(scores) / math.sqrt(count) if count > 1 else self._error_of_one_score()
        if math.isnan(error):
            return _UNDECIDED
        if error < _NEGLIGIBLE_ERROR:
            return ("beats" if margin > 0 else "fails"), 1.0
        return self._predict(margin / error, count)

    def _error_of_one_score(self) -> float:
        """Return the standard error to assume for a single score. NaN means that no decision is made."""
        return math.nan


@dataclass
class BayesianEarlyStop(_StandardErrorRule):
    """Stops once the probability of beating the threshold is within `prob_cutoff` of 0 or 1."""

    prob_cutoff: float = 0.05
    min_trials: int = 2

    @property
    def name(self) -> str:
        return f"bayesian_p{self.prob_cutoff}"

    def _predict(self, z_score: float, count: int) -> tuple[str, float]:
        return _predict_by_probability(z_score, self.prob_cutoff)

    def _error_of_one_score(self) -> float:
        return 1.0


@dataclass
class ConfidenceIntervalEarlyStop(_StandardErrorRule):
    """Stops once the confidence interval of the mean no longer holds the threshold."""

    confidence: float = 0.90
    min_trials: int = 3

    @property
    def name(self) -> str:
        return f"ci_{int(self.confidence * 100)}"

    def _predict(self, z_score: float, count: int) -> tuple[str, float]:
        if _t_probability_within(abs(z_score), count - 1) <= self.confidence:
            return "uncertain", self.confidence
        return ("beats" if z_score > 0 else "fails"), self.confidence


@dataclass
class HybridEarlyStop(_StandardErrorRule):
    """Stops when the confidence interval is below the threshold, and otherwise as the Bayesian rule does."""

    prob_cutoff: float = 0.05
    ci_confidence: float = 0.90
    min_trials: int = 3

    @property
    def name(self) -> str:
        return "hybrid"

    def _predict(self, z_score: float, count: int) -> tuple[str, float]:
        if z_score < 0 and _t_probability_within(-z_score, count - 1) > self.ci_confidence:
            return "fails", self.ci_confidence
        return _predict_by_probability(z_score, self.prob_cutoff)


def create_early_stop_method(
    method: str = "none", prob_cutoff: float = 0.05, ci_confidence: float = 0.90, min_trials: int = 3
) -> EarlyStopMethod:
    """Build the rule with this name."""
    never = NoEarlyStop()
    by_interval = ConfidenceIntervalEarlyStop(confidence=ci_confidence, min_trials=min_trials)
    rules: dict[str, EarlyStopMethod] = {
        "none": never,
        "no_early_stop": never,
        "ci": by_interval,
        "confidence_interval": by_interval,
        "bayesian": BayesianEarlyStop(prob_cutoff=prob_cutoff, min_trials=min_trials),
        "hybrid": HybridEarlyStop(
            prob_cutoff=prob_cutoff, ci_confidence=ci_confidence, min_trials=min_trials
        ),
    }
    if method.lower() not in rules:
        raise ValueError(f"early_stop_method is {method!r}; expected one of: {', '.join(rules)}")
    return rules[method.lower()]


def _predict_by_probability(z_score: float, cutoff: float) -> tuple[str, float]:
    """Predict from the normal probability that the true mean is above the threshold."""
    probability = statistics.NormalDist().cdf(z_score)
    if probability < cutoff:
        return "fails", 1 - probability
    if probability > 1 - cutoff:
        return "beats", probability
    return "uncertain", probability


def _t_probability_within(t: float, degrees: int) -> float:
    """Return the probability that Student's t lies between -t and t, by its finite series."""
    angle = math.atan(t / math.sqrt(degrees))
    is_odd = degrees % 2 == 1
    total = 0.0
    term = math.cos(angle) if is_odd else 1.0
    for power in range(degrees % 2, degrees - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    if is_odd:
        return (angle + math.sin(angle) * total) * 2 / math.pi
    return math.sin(angle) * total
