"""Running a ShinkaEvolve evaluator as a script, and reading what it wrote."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Callable
from functools import partial, wraps
from traceback import extract_tb
from types import ModuleType
from typing import Any

from .blame import Blame, pause
from .guard import Guard
from .report import NoResultError, plain
from .result_files import NAMES, ResultFiles

_CALLBACKS = ("get_experiment_kwargs", "validate_fn", "aggregate_metrics_fn")
_STARTS_OTHERS = re.compile(
    rb"subprocess|multiprocessing|concurrent|threading|os\.(system|popen|open)|shutil"
)


def run(orders: dict[str, Any], blame: Blame) -> dict[str, Any]:
    script = os.path.abspath(orders["evaluator"])
    folder = os.path.join(os.path.dirname(blame.candidate), "results")
    os.makedirs(folder, exist_ok=True)
    with open(script, "rb") as file:
        source = file.read()
    may_delegate = bool(_STARTS_OTHERS.search(source)) and b"run_shinka_eval" not in source
    guard = Guard(blame, [orders["evaluator"], orders["program"]])
    files, swallowed = ResultFiles(folder, guard, blame), list[Exception]()
    guard.after_import = partial(_note_swallowed_errors, swallowed, blame)
    retries = orders["retries"]
    while True:
        sys.argv = [script, "--program_path", blame.candidate, "--results_dir", folder, *orders["arguments"]]
        blame.begin_attempt()
        ending = _run_script(guard, script)
        guard.check()
        cut_short = ending is not None and not _is_own_exit(ending, script)
        failed = ending is not None and (blame.raised_in_candidate(ending) or not files.are_recorded)
        cause = ending if failed and cut_short else next(iter(swallowed), None)
        if retries <= 0 or cause is None or not blame.may_retry(cause):
            break
        retries -= 1
        files.clear()
        swallowed.clear()
        pause()
    if ending is not None and failed and cut_short:
        raise ending
    verdict, metrics = (files.read(name, trust_disk=may_delegate) for name in NAMES)
    return _result(verdict, metrics, orders)


def _run_script(guard: Guard, script: str) -> BaseException | None:
    try:
        guard.run_evaluator("__main__", script)
    except BaseException as error:
        return error
    return None


def _is_own_exit(ending: BaseException, script: str) -> bool:
    frames = [frame for frame in extract_tb(ending.__traceback__) if "_sitebuiltins" not in frame.filename]
    last = frames[-1]
    says_so = re.search(r"(?i)exit|quit", last.line or "")
    return isinstance(ending, SystemExit) and last.filename == script and bool(says_so)


def _note_swallowed_errors(errors: list[Exception], blame: Blame, module: ModuleType) -> None:
    """`run_shinka_eval` turns any error into "not correct", even one of the evaluator's own functions."""
    if module.__name__ != "shinka.core.wrap_eval":
        return
    run_eval = module.run_shinka_eval

    def noting(callback: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return callback(*arguments)
        except Exception as error:
            errors.append(error)
            raise

    @wraps(run_eval)
    def run_shinka_eval(*arguments: Any, **options: Any) -> Any:
        blame.begin_attempt()  # importing the package may have started processes
        call = inspect.signature(run_eval).bind(*arguments, **options)
        for name in _CALLBACKS:
            if call.arguments.get(name):
                call.arguments[name] = partial(noting, call.arguments[name])
        return run_eval(*call.args, **call.kwargs)

    vars(module)["run_shinka_eval"] = run_shinka_eval


def _result(verdict: dict[str, Any], metrics: dict[str, Any], orders: dict[str, Any]) -> dict[str, Any]:
    correct, score, public = (
        bool(verdict.get("correct")),
        metrics.get("combined_score"),
        metrics.get("public"),
    )
    if "combined_score" not in metrics:
        score = 0.0
    if correct and not isinstance(score, (int, float)):
        raise NoResultError(f"the combined_score in metrics.json is {score!r}, and not a number")
    said = metrics.get("text_feedback") if orders["text_feedback"] else None
    notes = [verdict.get("error"), *(said if isinstance(said, list) else [said])]
    return {
        "valid": correct,
        "score": float(score or 0) if correct else None,
        "metrics": plain(public) if isinstance(public, dict) else {},
        "feedback": plain("\n".join(str(note) for note in notes if note)),
    }
