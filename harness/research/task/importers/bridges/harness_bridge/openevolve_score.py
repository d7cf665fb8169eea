"""Turning the metrics of an OpenEvolve evaluator into a score, a verdict and feedback."""

from __future__ import annotations

import re
from math import fsum, isfinite, isnan
from typing import TYPE_CHECKING, Any

from .json_values import to_json_value, to_text

if TYPE_CHECKING:
    from .schemas import BridgeResult, OpenEvolveOptions

# Names of metrics that state whether the answer is right, such as `all_tests_passed` or `is_invalid`.
_VERDICT_PREFIX = r"((is|all|was|answer|output|result|solution|tests?|checks?|stage\d)_)*"
_SUCCESS_METRIC = re.compile(
    rf"{_VERDICT_PREFIX}(correct(ness)?|valid(ity)?|pass(ed|es)?|success(ful)?|succeeded|ok|feasible"
    r"|feasibility|verified|accepted|solved|verdict|runs_successfully|compile[ds]|compile_success)(_score)?"
)
_FAILURE_METRIC = re.compile(rf"{_VERDICT_PREFIX}(wrong|incorrect|invalid|infeasible|failed)")
_WORDS_FOR_WRONG = ("false", "no", "wrong", "wrong answer", "incorrect", "invalid", "fail", "failed")
_WORDS_FOR_NO_ERROR = ("", "none", "null", "no", "false", "ok", "n/a", "no error", "no errors")
_MISSING_DEPENDENCY = re.compile("No module named|cannot import name|No such file|not found|not installed")
_ANSI_ESCAPE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_POSSIBLE_SECRET = re.compile(r"(?i)[a-z\d]{32,}|(?:(?<=password[:=])|(?<=token[:=]))\s*\S+")


class StageResults:
    """The merged results of the stages that have run. An evaluator without a cascade has one stage."""

    def __init__(self) -> None:
        self.count = 0
        self._metrics: dict[Any, Any] = {}
        """The metrics as OpenEvolve would merge them."""
        self._all_metrics: dict[str, Any] = {}
        """Every metric that was reported, including those that a merge drops."""
        self._artifacts: dict[str, Any] = {}
        self._first_error: str | None = None

    def add(self, metrics: dict[Any, Any], artifacts: dict[Any, Any]) -> None:
        """Merge in one stage's result. As in OpenEvolve, a merge keeps only numbers and flags."""
        if self.count:
            self._metrics = {
                name: value
                for name, value in (*self._metrics.items(), *metrics.items())
                if name != "error" and isinstance(value, (int, float))
            }
        else:
            self._metrics = dict(metrics)
        self.count += 1
        reported = to_json_value(metrics)
        self._all_metrics.update(reported)
        self._artifacts.update(to_json_value(artifacts))
        self._first_error = self._first_error or _reported_error(reported)

    def meet_threshold(self, threshold: float) -> bool:
        """Whether `combined_score`, or else the mean of the numbers, is high enough for the next stage."""
        combined = self._metrics.get("combined_score")
        if isinstance(combined, (int, float)):
            return combined >= threshold
        numbers = [
            float(value) for name, value in self._metrics.items() if name != "error" and _is_number(value)
        ]
        return bool(numbers) and sum(numbers) / len(numbers) >= threshold

    def to_result(self, options: OpenEvolveOptions, *, is_cascade: bool) -> BridgeResult:
        """Build the result. The score is `combined_score`, or else the mean of the numeric metrics."""
        score = _as_number(self._metrics.get("combined_score"))
        averaged_names: list[str] = []
        error = self._first_error
        if score is None:
            averaged = self._metrics_to_average(options["features"])
            score = _mean(list(averaged.values()))
            averaged_names = [to_text(name) for name in averaged]
            error = error or _wrong_answer(self._all_metrics)
        # A failed evaluation has a score too, often 0. That score stands for an original program which is
        # wrong, but not for one which could not run here.
        is_original = options["is_original"]
        lacks_dependency = is_original and bool(_MISSING_DEPENDENCY.search(f"{error} {self._artifacts}"))
        timed_out = self._all_metrics.get("timeout") is True
        score_stands = is_original and not lacks_dependency and not timed_out
        feedback = [f"error: {error}"] if error else []
        if options["artifacts"] or (lacks_dependency and error):
            for name, artifact in self._artifacts.items():
                feedback.append(f"{name}: {_format_artifact(artifact, options)}")
        return {
            "valid": score_stands or not error,
            "score": score,
            "metrics": self._ordered_metrics(averaged_names, is_cascade=is_cascade),
            "mean_of": averaged_names,
            "feedback": "\n".join(feedback),
        }

    def _metrics_to_average(self, features: list[str]) -> dict[Any, float]:
        """Select the numeric metrics, leaving out the features unless there is nothing else."""
        numbers = {name: float(value) for name, value in self._metrics.items() if _is_number(value)}
        numbers = {name: value for name, value in numbers.items() if not isnan(value)}
        return {name: value for name, value in numbers.items() if name not in features} or numbers

    def _ordered_metrics(self, averaged_names: list[str], *, is_cascade: bool) -> dict[str, Any]:
        """Return the metrics with the most important first, since only so many are kept."""
        first_names = ["stages_run", *averaged_names] if is_cascade else averaged_names
        metrics: dict[str, Any] = dict.fromkeys(first_names)
        metrics.update(to_json_value(self._metrics))
        if is_cascade:
            metrics["stages_run"] = self.count
        return metrics


def _reported_error(metrics: dict[str, Any]) -> str | None:
    """Return a message if the metrics report a failure.

    A number under `error` is a metric like any other, such as the distance from a target.
    """
    error = metrics.get("error")
    if isinstance(error, list):
        error = "; ".join(part for part in error if isinstance(part, str))
    is_message = isinstance(error, str) and _as_number(error) is None
    if is_message and str(error).strip().lower() not in _WORDS_FOR_NO_ERROR:
        return error
    if metrics.get("timeout") is True:
        return "the evaluator reports a timeout"
    if error is True or metrics == {"error": 0}:
        return "the evaluator reports an error"
    if metrics.get("validity") == 0:
        return "validity is 0"
    return None


def _wrong_answer(metrics: dict[str, Any]) -> str | None:
    """Return a message if a metric says that the program's answer is wrong, as in `correct: False`."""
    for name, value in metrics.items():
        normalized = name.lower().replace(" ", "_").replace("-", "_")
        says_wrong = isinstance(value, str) and value.strip().lower() in _WORDS_FOR_WRONG
        if (
            (_SUCCESS_METRIC.fullmatch(normalized) and (value == 0 or says_wrong))
            or (_FAILURE_METRIC.fullmatch(normalized) and value is True)
            or (normalized in ("status", "result") and says_wrong)
        ):
            return f"{name} is {value}"
    return None


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _as_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _mean(values: list[float]) -> float:
    """Return the mean, even where the sum would overflow. The mean of nothing is 0."""
    if not values:
        return 0.0
    total = sum(values)
    if not isfinite(total) and all(map(isfinite, values)):
        return fsum(value / len(values) for value in values)
    return total / len(values)


def _format_artifact(artifact: object, options: OpenEvolveOptions) -> str:
    text = str(artifact)
    if options["filter_artifacts"]:
        text = _POSSIBLE_SECRET.sub("[removed]", _ANSI_ESCAPE.sub("", text))
    return text[: options["artifact_length"]]
