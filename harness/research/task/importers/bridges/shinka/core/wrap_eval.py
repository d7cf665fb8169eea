"""Running a program several times, validating what it returns, and saving the metrics."""

from __future__ import annotations

import importlib.util
import json
import math
import os
import pickle
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from types import ModuleType
from typing import Any

from ..utils.eval_stop import EarlyStopDecision, EarlyStopMethod, create_early_stop_method

DEFAULT_METRICS_ON_ERROR: dict[str, Any] = {
    **dict.fromkeys(("combined_score", "execution_time_mean", "execution_time_std"), 0.0),
    **dict.fromkeys(("num_successful_runs", "num_valid_runs", "num_invalid_runs"), 0),
    "all_validation_errors": [],
}
_Arguments = Callable[[int], dict[str, Any]]


def load_program(program_path: str) -> ModuleType:
    """As in the package, it is called "program" and is not put into `sys.modules`."""
    spec = importlib.util.spec_from_file_location("program", program_path)
    if not (spec and spec.loader):
        raise ImportError(f"{program_path} is not a Python module")
    program = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
    return program


def save_json_results(
    results_dir: str, metrics: dict[str, Any], correct: bool, error: str | None = None, verbose: bool = True
) -> None:
    os.makedirs(results_dir, exist_ok=True)
    for name, content in (("correct", {"correct": correct, "error": error}), ("metrics", metrics)):
        with open(os.path.join(results_dir, f"{name}.json"), "w") as file:
            json.dump(content, file)


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: _Arguments | None = None,
    aggregate_metrics_fn: Callable[[list[Any]], dict[str, Any]] | None = None,
    validate_fn: Callable[[Any], tuple[bool, str | None]] | None = None,
    plotting_fn: Callable[[Any], list[Any]] | None = None,
    default_metrics_on_error: dict[str, Any] | None = None,
    early_stop_method: str | EarlyStopMethod | None = None,
    early_stop_threshold: float | None = None,
    early_stop_score_fn: Callable[[Any], float] | None = None,
    early_stop_kwargs: dict[str, Any] | None = None,
    run_workers: int = 1,
    max_workers_cap: int | None = None,
    verbose: bool | None = None,
) -> tuple[dict[str, Any], bool, str | None]:
    """Gives the metrics, whether the program is correct, and its first error. It draws no plots."""
    limits = [run_workers] if max_workers_cap is None else [run_workers, max_workers_cap]
    if min(limits) < 1:
        raise ValueError("run_workers and max_workers_cap must be at least 1")
    workers, stopper = min(*limits, num_runs), None
    if early_stop_method is not None:
        if workers > 1 or early_stop_threshold is None:
            raise ValueError("early_stop_method needs an early_stop_threshold, and run_workers=1")
        if isinstance(early_stop_method, str):
            early_stop_method = create_early_stop_method(early_stop_method, **(early_stop_kwargs or {}))
        stopper = _Stopper(early_stop_method, early_stop_threshold, early_stop_score_fn)
    arguments = get_experiment_kwargs or (lambda index: {"seed": index + 1})
    outputs, times, complaints = [], [], []
    try:
        for output, seconds in _runs(program_path, experiment_fn_name, arguments, num_runs, workers):
            outputs.append(output)
            times.append(seconds)
            valid, complaint = validate_fn(output) if validate_fn else (True, None)
            if not valid:
                complaints.append(complaint)
            if stopper and stopper.stops_after(output):
                break
        metrics = (aggregate_metrics_fn or _describe)(outputs)
        metrics["execution_time_mean"] = statistics.fmean(times or [0.0])
        metrics["execution_time_std"] = statistics.pstdev(times or [0.0])
        said = [complaint for n, complaint in enumerate(complaints) if complaint not in complaints[:n]]
        said = list(filter(None, said))
        if validate_fn:
            metrics["num_valid_runs"] = len(outputs) - len(complaints)
            metrics["num_invalid_runs"] = len(complaints)
            metrics["all_validation_errors"] = said
        if stopper:
            metrics["early_stop"] = stopper.summary(len(outputs), num_runs)
        correct, error = not complaints, f"Validation failed: {said[0]}" if said else None
        if not math.isfinite(score := metrics.get("combined_score", 0)):
            correct, error = False, error or f"the combined_score is {score}"
    except Exception as raised:
        given = default_metrics_on_error or {}
        metrics = {name: given.get(name, usual) for name, usual in DEFAULT_METRICS_ON_ERROR.items()}
        correct, error = False, str(raised)
    if "extra_data" in metrics:
        os.makedirs(results_dir, exist_ok=True)
        with open(os.path.join(results_dir, "extra.pkl"), "wb") as file:
            pickle.dump(metrics.pop("extra_data"), file)
    save_json_results(results_dir, metrics, correct, error)
    return metrics, correct, error


def _runs(
    path: str, name: str, arguments: _Arguments, count: int, workers: int
) -> Iterator[tuple[Any, float]]:
    """Each run's output and seconds, in order."""
    experiment = getattr(load_program(path), name)
    if workers <= 1:
        for index in range(count):
            yield _timed(experiment, arguments(index))
        return
    with ProcessPoolExecutor(workers) as pool:
        runs = [pool.submit(_load_and_time, path, name, arguments(index)) for index in range(count)]
    yield from [run.result() for run in runs]


def _load_and_time(path: str, name: str, arguments: dict[str, Any]) -> tuple[Any, float]:
    return _timed(getattr(load_program(path), name), arguments)


def _timed(experiment: Callable[..., Any], arguments: dict[str, Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    output = experiment(**arguments)
    return output, time.perf_counter() - start


def _describe(outputs: list[Any]) -> dict[str, Any]:
    """The metrics of an evaluator that gives none."""
    return {
        "num_successful_runs": len(outputs),
        "first_run_result_type": str(type(outputs[0])) if outputs else "N/A",
        "raw_results_preview": str(outputs[:2]) if outputs else "N/A",
    }


class _Stopper:
    def __init__(
        self, method: EarlyStopMethod, threshold: float, score: Callable[[Any], float] | None
    ) -> None:
        method.reset()
        self._method, self._threshold, self._score = method, threshold, score
        self._scores: list[float] = []
        self._decision = EarlyStopDecision(False, "uncertain", 0.0, 0)

    def stops_after(self, output: Any) -> bool:
        if (score := self._score_of(output)) is None:
            return False
        self._scores.append(score)
        self._decision = self._method.check(self._scores, self._threshold)
        return self._decision.should_stop

    def summary(self, completed: int, requested: int) -> dict[str, Any]:
        decision = self._decision
        return {
            "method": self._method.name,
            "threshold": self._threshold,
            "scores": self._scores,
            "runs_completed": completed,
            "runs_requested": requested,
            "triggered": decision.should_stop,
            **{name: getattr(decision, name) for name in ("prediction", "confidence", "reason")},
        }

    def _score_of(self, output: Any) -> float | None:
        if self._score:
            with suppress(Exception):
                return self._score(output)
            return None
        if isinstance(output, dict) and "score" in output:
            return float(output["score"])
        return float(output) if isinstance(output, (int, float)) else None
