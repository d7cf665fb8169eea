"""The `openevolve` bridge: calls an evaluator with OpenEvolve's arguments, stages, timeouts and retries."""

from __future__ import annotations

import inspect
import os
import pickle
import sys
from collections.abc import Callable
from functools import partial
from threading import Thread
from time import monotonic
from types import CoroutineType, ModuleType
from typing import TYPE_CHECKING, Any

from .attribution import Attribution
from .guard import TamperGuard
from .openevolve_score import StageResults
from .signed_result import NoResultError

if TYPE_CHECKING:
    from .schemas import BridgeResult, OpenEvolveOptions

_STAGE_NAMES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")

_StageFunctions = dict[str, Callable[[str], Any]]
"""The evaluator's functions to call in turn, by name. Each takes the path of a program."""


def run(options: OpenEvolveOptions, attribution: Attribution) -> BridgeResult:
    """Load the evaluator, score the candidate, and check that the candidate tampered with nothing."""
    candidate = attribution.candidate
    _check_length(options, candidate)
    guard = TamperGuard(attribution, protected_files=[options["evaluator"], options["program"]])
    sys.argv = [options["evaluator"]]
    path = os.path.abspath(options["evaluator"])
    retries = options["retries"]
    evaluator = attribution.call_with_retries(lambda: guard.run_evaluator("evaluation_module", path), retries)
    functions = _choose_functions(evaluator, options)  # now, before the candidate could swap them
    try:
        stages = attribution.call_with_retries(lambda: _run_stages(functions, options, candidate), retries)
        result = stages.to_result(options, is_cascade="evaluate" not in functions)
    except Exception as error:
        if options["artifacts"] or options["is_original"] or isinstance(error, NoResultError):
            raise
        # OpenEvolve counts a traceback among the artifacts, which this task does not show.
        raise NoResultError(f"the evaluation raised {type(error).__name__}") from None
    guard.check()
    return result


def _check_length(options: OpenEvolveOptions, candidate: str) -> None:
    """Refuse a candidate with more characters than `max_code_length`."""
    limit = options["max_length"]
    if limit is None or options["is_original"] or os.path.getsize(candidate) <= limit:
        return
    with open(candidate, encoding="utf-8", errors="replace") as file:
        length = len(file.read())
    if length > limit:
        raise NoResultError(f"the program has {length} characters, and max_code_length is {limit}")


def _choose_functions(evaluator: ModuleType, options: OpenEvolveOptions) -> _StageFunctions:
    """Choose the stages of a cascade, or else `evaluate`. Only `evaluate` gets the `evaluator_args`."""
    evaluate = getattr(evaluator, "evaluate", None)
    arguments = pickle.loads(bytes.fromhex(options["args"]))
    if evaluate and arguments:
        try:
            inspect.signature(evaluate).bind("program", **arguments)
        except TypeError as error:
            raise NoResultError(
                f"evaluator.evaluator_args does not fit evaluate(): {error}; change one of them"
            ) from None
    if options["cascade"] and hasattr(evaluator, _STAGE_NAMES[0]):
        return _cascade_functions(evaluator, options["thresholds"])
    if evaluate is None:
        raise NoResultError(f"{options['evaluator']} has no function evaluate(program_path)")
    return {"evaluate": partial(evaluate, **arguments)}


def _cascade_functions(evaluator: ModuleType, thresholds: list[float]) -> _StageFunctions:
    """Return the stages that the evaluator defines. Each one after the first needs a threshold."""
    if not thresholds:
        raise NoResultError(
            "evaluator.cascade_thresholds is empty: give one, or set cascade_evaluation to false"
        )
    functions = {}
    for name in _STAGE_NAMES[: len(thresholds) + 1]:
        if not hasattr(evaluator, name):
            break
        functions[name] = getattr(evaluator, name)
    return functions


def _run_stages(functions: _StageFunctions, options: OpenEvolveOptions, candidate: str) -> StageResults:
    """Call each function in turn, until the metrics so far miss the threshold for the next."""
    stages = StageResults()
    for name, function in functions.items():
        if stages.count and not stages.meet_threshold(options["thresholds"][stages.count - 1]):
            break
        returned = _call_with_timeout(name, partial(function, candidate), options["timeout"])
        metrics = returned if isinstance(returned, dict) else getattr(returned, "metrics", None)
        if not isinstance(metrics, dict):
            raise NoResultError(f"{name}() returned {type(returned).__name__}, and not a dict of metrics")
        stages.add(metrics, getattr(returned, "artifacts", None) or {})
    return stages


def _call_with_timeout(name: str, function: Callable[[], Any], seconds: float) -> Any:
    """Call a function in a thread, as OpenEvolve does, and fail if it takes longer than `seconds`."""
    results: list[Any] = []
    errors: list[BaseException] = []

    def call() -> None:
        try:
            value = function()
            if isinstance(value, CoroutineType):
                import asyncio  # slow to import, and seldom needed

                value = asyncio.run(value)
            results.append(value)
        except BaseException as error:
            errors.append(error)

    thread = Thread(target=call)
    start = monotonic()
    thread.start()
    thread.join(seconds)
    if errors:
        raise errors[0]
    if not results or monotonic() - start > seconds:
        raise NoResultError(f"{name}() ran past evaluator.timeout, which is {seconds:g} seconds")
    return results[0]
