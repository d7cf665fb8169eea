"""What the metrics of an OpenEvolve evaluator amount to: a score, a verdict and feedback."""

from __future__ import annotations

import re
from math import fsum, isfinite
from typing import Any

from .report import plain

_SUBJECT = r"((is|all|was|answer|output|result|solution|tests?|checks?|stage\d)_)*"
_SAYS_RIGHT = re.compile(
    rf"{_SUBJECT}(correct(ness)?|valid(ity)?|pass(ed|es)?|success(ful)?|succeeded|ok|feasible|feasibility"
    r"|verified|accepted|solved|verdict|runs_successfully|compile[ds]|compile_success)(_score)?"
)
_SAYS_WRONG = re.compile(rf"{_SUBJECT}(wrong|incorrect|invalid|infeasible|failed)")
_WORDS_FOR_WRONG = ("false", "no", "wrong", "wrong answer", "incorrect", "invalid", "fail", "failed")
_WORDS_FOR_NO_ERROR = ("", "none", "null", "no", "false", "ok", "n/a", "no error", "no errors")
_LACKS_SOMETHING = re.compile("No module named|cannot import name|No such file|not found|not installed")
_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_LIKE_A_SECRET = re.compile(r"(?i)[a-z\d]{32,}|(?:(?<=password[:=])|(?<=token[:=]))\s*\S+")


class Stages:
    """The results of the stages that have run. An evaluator without stages has one."""

    def __init__(self) -> None:
        self.count = 0
        self._metrics: dict[Any, Any] = {}
        self._said: dict[str, Any] = {}
        """The metrics with those that a merge drops."""
        self._artifacts: dict[str, Any] = {}
        self._fault: str | None = None

    def add(self, metrics: dict[Any, Any], artifacts: dict[Any, Any]) -> None:
        if self.count:  # a merge keeps only numbers and flags, and never `error`
            pairs = (*self._metrics.items(), *metrics.items())
            self._metrics = {k: v for k, v in pairs if k != "error" and isinstance(v, (int, float))}
        else:
            self._metrics = dict(metrics)
        self.count += 1
        self._said.update(said := plain(metrics))
        self._artifacts.update(plain(artifacts))
        self._fault = self._fault or _failure(said)

    def reach(self, threshold: float) -> bool:
        if isinstance(combined := self._metrics.get("combined_score"), (int, float)):
            return combined >= threshold
        numbers = [float(v) for k, v in self._metrics.items() if k != "error" and _is_number(v)]
        return bool(numbers) and sum(numbers) / len(numbers) >= threshold

    def result(self, orders: dict[str, Any], staged: bool) -> dict[str, Any]:
        score, averaged, fault = _as_number(self._metrics.get("combined_score")), [], self._fault
        if score is None:
            numbers = {k: float(v) for k, v in self._metrics.items() if _is_number(v) and v == v}
            numbers = {k: v for k, v in numbers.items() if k not in orders["features"]} or numbers
            score, averaged = _mean([*numbers.values()]), [plain(str(name)) for name in numbers]
            fault = fault or _wrong_answer(self._said)
        # A failure has a score too, often 0. That stands for a first program that is wrong, and not for one
        # that could not run here.
        lacks = orders["is_original"] and bool(_LACKS_SOMETHING.search(f"{fault} {self._artifacts}"))
        excused = orders["is_original"] and not lacks and self._said.get("timeout") is not True
        notes = [f"error: {fault}"] if fault else []
        if orders["artifacts"] or (lacks and fault):
            notes += [f"{name}: {_shown(text, orders)}" for name, text in self._artifacts.items()]
        # What matters most comes first, since only so many are kept.
        metrics = dict.fromkeys(["stages_run"] * staged + averaged) | plain(self._metrics)
        if staged:
            metrics["stages_run"] = self.count
        return {
            "valid": excused or not fault,
            "score": score,
            "metrics": metrics,
            "mean_of": averaged,
            "feedback": "\n".join(notes),
        }


def _failure(metrics: dict[str, Any]) -> str | None:
    """A number under `error` is a metric like any other, such as the distance from a target."""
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
    return "validity is 0" if metrics.get("validity") == 0 else None


def _wrong_answer(metrics: dict[str, Any]) -> str | None:
    for name, value in metrics.items():
        word = name.lower().replace(" ", "_").replace("-", "_")
        in_words = isinstance(value, str) and value.strip().lower() in _WORDS_FOR_WRONG
        if (
            (_SAYS_RIGHT.fullmatch(word) and (value == 0 or in_words))
            or (_SAYS_WRONG.fullmatch(word) and value is True)
            or (word in ("status", "result") and in_words)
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
    if not isfinite(total := sum(values)) and all(map(isfinite, values)):
        return fsum(value / len(values) for value in values)
    return total / len(values) if values else 0.0


def _shown(artifact: object, orders: dict[str, Any]) -> str:
    text = str(artifact)
    if orders["filter_artifacts"]:
        text = _LIKE_A_SECRET.sub("[removed]", _COLOURS.sub("", text))
    return text[: orders["artifact_length"]]
