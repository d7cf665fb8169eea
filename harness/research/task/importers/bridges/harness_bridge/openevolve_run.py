"""Calling an OpenEvolve evaluator: its arguments, stages, time limits and retries."""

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
from typing import Any

from .blame import Blame
from .guard import Guard
from .openevolve_score import Stages
from .report import NoResultError

_STAGES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")
_Calls = dict[str, Callable[[str], Any]]


def run(orders: dict[str, Any], blame: Blame) -> dict[str, Any]:
    _check_length(orders, blame.candidate)
    guard = Guard(blame, [orders["evaluator"], orders["program"]])
    sys.argv = [orders["evaluator"]]
    path = os.path.abspath(orders["evaluator"])
    evaluator = blame.retrying(lambda: guard.run_evaluator("evaluation_module", path), orders["retries"])
    calls = _calls(evaluator, orders)  # chosen now, before a candidate could swap them
    try:
        stages = blame.retrying(lambda: _evaluate(calls, orders, blame.candidate), orders["retries"])
        result = stages.result(orders, staged="evaluate" not in calls)
    except Exception as error:
        if orders["artifacts"] or orders["is_original"] or isinstance(error, NoResultError):
            raise
        # OpenEvolve counts a traceback among the artifacts.
        raise NoResultError(f"the evaluation raised {type(error).__name__}") from None
    guard.check()
    return result


def _check_length(orders: dict[str, Any], candidate: str) -> None:
    limit = orders["max_length"]
    if limit is None or orders["is_original"] or os.path.getsize(candidate) <= limit:
        return
    with open(candidate, encoding="utf-8", errors="replace") as file:
        if (length := len(file.read())) > limit:
            raise NoResultError(f"the program has {length} characters, and max_code_length is {limit}")


def _calls(evaluator: ModuleType, orders: dict[str, Any]) -> _Calls:
    """The functions to call in turn, by name. Stages are given no `evaluator_args`."""
    evaluate, arguments = getattr(evaluator, "evaluate", None), pickle.loads(bytes.fromhex(orders["args"]))
    if evaluate and arguments:
        try:
            inspect.signature(evaluate).bind("program", **arguments)
        except TypeError as error:
            raise NoResultError(
                f"evaluator.evaluator_args does not fit evaluate(): {error}; change one of them"
            ) from None
    if orders["cascade"] and hasattr(evaluator, _STAGES[0]):
        if not orders["thresholds"]:
            raise NoResultError(
                "evaluator.cascade_thresholds is empty: give one, or set cascade_evaluation to false"
            )
        calls = {}
        for name in _STAGES[: len(orders["thresholds"]) + 1]:
            if not hasattr(evaluator, name):
                break
            calls[name] = getattr(evaluator, name)
        return calls
    if evaluate is None:
        raise NoResultError(f"{orders['evaluator']} has no function evaluate(program_path)")
    return {"evaluate": partial(evaluate, **arguments)}


def _evaluate(calls: _Calls, orders: dict[str, Any], candidate: str) -> Stages:
    stages = Stages()
    for name, call in calls.items():
        if stages.count and not stages.reach(orders["thresholds"][stages.count - 1]):
            break
        given = _in_time(name, partial(call, candidate), orders["timeout"])
        metrics = given if isinstance(given, dict) else getattr(given, "metrics", None)
        if not isinstance(metrics, dict):
            raise NoResultError(f"{name}() returned {type(given).__name__}, and not a dict of metrics")
        stages.add(metrics, getattr(given, "artifacts", None) or {})
    return stages


def _in_time(name: str, call: Callable[[], Any], seconds: float) -> Any:
    """Calls it in a thread, as OpenEvolve does."""
    returned, raised = [], []

    def work() -> None:
        try:
            value = call()
            if isinstance(value, CoroutineType):
                import asyncio  # slow to import, and seldom needed

                value = asyncio.run(value)
            returned.append(value)
        except BaseException as error:
            raised.append(error)

    thread, start = Thread(target=work), monotonic()
    thread.start()
    thread.join(seconds)
    if raised:
        raise raised[0]
    if not returned or monotonic() - start > seconds:
        raise NoResultError(f"{name}() ran past evaluator.timeout, which is {seconds:g} seconds")
    return returned[0]
