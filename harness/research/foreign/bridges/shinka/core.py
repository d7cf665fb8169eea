from __future__ import annotations

import runpy
from collections.abc import Callable
from json import dumps
from pathlib import Path
from typing import Any


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: Callable[[int], dict[str, Any]] | None = None,
    aggregate_metrics_fn: Callable[[list[Any]], dict[str, Any]] | None = None,
    validate_fn: Callable[[Any], tuple[bool, str | None]] | None = None,
    **options: Any,
) -> tuple[dict[str, Any], bool, str | None]:
    """One run after another, with no plots. A program that raises fails the whole step."""
    if aggregate_metrics_fn is None or options.get("early_stop_method"):
        raise ModuleNotFoundError("this evaluator needs the real shinka package")
    experiment = runpy.run_path(program_path, run_name="program")[experiment_fn_name]
    arguments = get_experiment_kwargs or (lambda index: {"seed": index + 1})
    outputs = [experiment(**arguments(index)) for index in range(num_runs)]
    verdicts = [validate_fn(output) for output in outputs] if validate_fn else []
    error = next((f"not valid: {message}" for valid, message in verdicts if not valid), None)
    metrics = aggregate_metrics_fn(outputs)
    for name, content in (("metrics", metrics), ("correct", {"correct": error is None, "error": error})):
        Path(results_dir, f"{name}.json").write_text(dumps(content, default=float))
    return metrics, error is None, error
