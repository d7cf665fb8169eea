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
    "combined_score": 0.0,
    "execution_time_mean": 0.0,
    "execution_time_std": 0.0,
    "num_successful_runs": 0,
    "num_valid_runs": 0,
    "num_invalid_runs": 0,
    "all_validation_errors": [],
}
_KwargsForRun = Callable[[int], dict[str, Any]]
"""Returns the keyword arguments for the run with this index."""


def load_program(program_path: str) -> ModuleType:
    """Import a program's file. As in ShinkaEvolve, it is named "program" and is not in `sys.modules`."""
    spec = importlib.util.spec_from_file_location("program", program_path)
    if not (spec and spec.loader):
        raise ImportError(f"{program_path} is not a Python module")
    program = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
    return program


def save_json_results(
    results_dir: str, metrics: dict[str, Any], correct: bool, error: str | None = None, verbose: bool = True
) -> None:
    """Write correct.json and metrics.json."""
    os.makedirs(results_dir, exist_ok=True)
    for name, content in (("correct", {"correct": correct, "error": error}), ("metrics", metrics)):
        with open(os.path.join(results_dir, f"{name}.json"), "w") as file:
            json.dump(content, file)


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: _KwargsForRun | None = None,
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
    """Run, validate and score a program, and save the results. Unlike ShinkaEvolve's, it draws no plots.

    Returns the metrics, whether the program is correct, and its first error.
    """
    workers = _count_workers(run_workers, max_workers_cap, num_runs)
    stopper = None
    if early_stop_method is not None:
        if workers > 1 or early_stop_threshold is None:
            raise ValueError("early_stop_method needs an early_stop_threshold, and run_workers=1")
        if isinstance(early_stop_method, str):
            early_stop_method = create_early_stop_method(early_stop_method, **(early_stop_kwargs or {}))
        stopper = _EarlyStopper(early_stop_method, early_stop_threshold, early_stop_score_fn)
    try:
        runs = _run_experiments(
            program_path,
            experiment_fn_name,
            kwargs_for_run=get_experiment_kwargs or _default_kwargs,
            count=num_runs,
            workers=workers,
        )
        log = _RunLog(validate_fn)
        for output, seconds in runs:
            log.add(output, seconds)
            if stopper and stopper.should_stop_after(output):
                break
        metrics = (aggregate_metrics_fn or _default_metrics)(log.outputs)
        log.add_statistics_to(metrics)
        if stopper:
            metrics["early_stop"] = stopper.summary(completed=len(log.outputs), requested=num_runs)
        correct, error = log.verdict(metrics.get("combined_score", 0))
    except Exception as failure:
        overrides = default_metrics_on_error or {}
        metrics = {name: overrides.get(name, default) for name, default in DEFAULT_METRICS_ON_ERROR.items()}
        correct = False
        error = str(failure)
    if "extra_data" in metrics:
        _save_extra_data(results_dir, metrics.pop("extra_data"))
    save_json_results(results_dir, metrics, correct, error)
    return metrics, correct, error


def _count_workers(run_workers: int, max_workers_cap: int | None, num_runs: int) -> int:
    limit = run_workers if max_workers_cap is None else min(run_workers, max_workers_cap)
    if limit < 1:
        raise ValueError("run_workers and max_workers_cap must be at least 1")
    return min(limit, num_runs)


def _default_kwargs(run_index: int) -> dict[str, Any]:
    return {"seed": run_index + 1}


def _save_extra_data(results_dir: str, extra_data: object) -> None:
    os.makedirs(results_dir, exist_ok=True)
    with open(os.path.join(results_dir, "extra.pkl"), "wb") as file:
        pickle.dump(extra_data, file)


def _run_experiments(
    program_path: str, function_name: str, *, kwargs_for_run: _KwargsForRun, count: int, workers: int
) -> Iterator[tuple[Any, float]]:
    """Call the program's function `count` times, and yield each run's output and seconds, in order."""
    experiment = getattr(load_program(program_path), function_name)
    if workers <= 1:
        for index in range(count):
            yield _timed_call(experiment, kwargs_for_run(index))
        return
    with ProcessPoolExecutor(workers) as pool:
        futures = [
            pool.submit(_load_and_call, program_path, function_name, kwargs_for_run(index))
            for index in range(count)
        ]
    yield from [future.result() for future in futures]


def _load_and_call(program_path: str, function_name: str, kwargs: dict[str, Any]) -> tuple[Any, float]:
    return _timed_call(getattr(load_program(program_path), function_name), kwargs)


def _timed_call(experiment: Callable[..., Any], kwargs: dict[str, Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    output = experiment(**kwargs)
    return output, time.perf_counter() - start


def _default_metrics(outputs: list[Any]) -> dict[str, Any]:
    """Describe the outputs, for an evaluator that has no `aggregate_metrics_fn`."""
    return {
        "num_successful_runs": len(outputs),
        "first_run_result_type": str(type(outputs[0])) if outputs else "N/A",
        "raw_results_preview": str(outputs[:2]) if outputs else "N/A",
    }


class _RunLog:
    """The outputs, times and validation errors of the runs so far."""

    def __init__(self, validate: Callable[[Any], tuple[bool, str | None]] | None) -> None:
        self.outputs: list[Any] = []
        self._validate = validate
        self._seconds: list[float] = []
        self._invalid_runs = 0
        self._distinct_errors: list[str] = []

    def add(self, output: Any, seconds: float) -> None:
        """Record one run, and validate its output."""
        self.outputs.append(output)
        self._seconds.append(seconds)
        if not self._validate:
            return
        is_valid, error = self._validate(output)
        if not is_valid:
            self._invalid_runs += 1
            if error and error not in self._distinct_errors:
                self._distinct_errors.append(error)

    def add_statistics_to(self, metrics: dict[str, Any]) -> None:
        metrics["execution_time_mean"] = statistics.fmean(self._seconds or [0.0])
        metrics["execution_time_std"] = statistics.pstdev(self._seconds or [0.0])
        if self._validate:
            metrics["num_valid_runs"] = len(self.outputs) - self._invalid_runs
            metrics["num_invalid_runs"] = self._invalid_runs
            metrics["all_validation_errors"] = self._distinct_errors

    def verdict(self, score: float) -> tuple[bool, str | None]:
        """Return whether every run was valid and the score is finite, with the first error."""
        error = f"Validation failed: {self._distinct_errors[0]}" if self._distinct_errors else None
        if not math.isfinite(score):
            return False, error or f"the combined_score is {score}"
        return self._invalid_runs == 0, error


class _EarlyStopper:
    """Applies an early-stopping rule to the scores of the runs so far."""

    def __init__(
        self, method: EarlyStopMethod, threshold: float, score_fn: Callable[[Any], float] | None
    ) -> None:
        method.reset()
        self._method = method
        self._threshold = threshold
        self._score_fn = score_fn
        self._scores: list[float] = []
        self._decision = EarlyStopDecision(
            should_stop=False, prediction="uncertain", confidence=0.0, trials_used=0
        )

    def should_stop_after(self, output: Any) -> bool:
        """Record one run's score, and return whether no more runs are needed."""
        score = self._score_of(output)
        if score is None:
            return False
        self._scores.append(score)
        self._decision = self._method.check(self._scores, self._threshold)
        return self._decision.should_stop

    def summary(self, *, completed: int, requested: int) -> dict[str, Any]:
        """Return the `early_stop` entry of the metrics."""
        return {
            "method": self._method.name,
            "threshold": self._threshold,
            "scores": self._scores,
            "runs_completed": completed,
            "runs_requested": requested,
            "triggered": self._decision.should_stop,
            "prediction": self._decision.prediction,
            "confidence": self._decision.confidence,
            "reason": self._decision.reason,
        }

    def _score_of(self, output: Any) -> float | None:
        if self._score_fn:
            with suppress(Exception):
                return self._score_fn(output)
            return None
        if isinstance(output, dict) and "score" in output:
            return float(output["score"])
        return float(output) if isinstance(output, (int, float)) else None
