"""The `shinka` bridge: runs a ShinkaEvolve evaluator as a script, and reads the files that it writes."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Callable
from functools import partial, wraps
from traceback import extract_tb
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .attribution import Attribution, wait_before_retry
from .guard import TamperGuard
from .json_values import to_json_value, to_text
from .result_files import METRICS_FILE, VERDICT_FILE, ResultFiles
from .signed_result import NoResultError

if TYPE_CHECKING:
    from .schemas import BridgeResult, ShinkaOptions

_CALLBACK_PARAMETERS = ("get_experiment_kwargs", "validate_fn", "aggregate_metrics_fn")
_UNRECORDED_WRITERS = re.compile(
    rb"subprocess|multiprocessing|concurrent|threading|os\.(system|popen|open)|shutil"
)


def run(options: ShinkaOptions, attribution: Attribution) -> BridgeResult:
    """Run the evaluator, again after a failure that is clearly its own, and return its result."""
    candidate = attribution.candidate
    script = os.path.abspath(options["evaluator"])
    results_dir = os.path.join(os.path.dirname(candidate), "results")
    os.makedirs(results_dir, exist_ok=True)
    trust_disk = _may_write_unrecorded(script)
    guard = TamperGuard(attribution, protected_files=[options["evaluator"], options["program"]])
    files = ResultFiles(results_dir, guard, attribution)
    callback_errors: list[Exception] = []
    guard.after_tool_import = partial(_record_callback_errors, callback_errors, attribution)
    retries = options["retries"]
    while True:
        sys.argv = [script, "--program_path", candidate, "--results_dir", results_dir, *options["arguments"]]
        crash = _run_once(script, guard=guard, files=files, attribution=attribution)
        failure = crash if crash is not None else next(iter(callback_errors), None)
        if retries <= 0 or failure is None or not attribution.may_retry(failure):
            break
        retries -= 1
        files.clear()
        callback_errors.clear()
        wait_before_retry()
    if crash is not None:
        raise crash
    verdict = files.read(VERDICT_FILE, trust_disk=trust_disk)
    metrics = files.read(METRICS_FILE, trust_disk=trust_disk)
    return _to_result(verdict, metrics, options)


def _may_write_unrecorded(script: str) -> bool:
    """Whether the evaluator may write its results in a way that `ResultFiles` cannot record."""
    with open(script, "rb") as file:
        source = file.read()
    return bool(_UNRECORDED_WRITERS.search(source)) and b"run_shinka_eval" not in source


def _run_once(
    script: str, *, guard: TamperGuard, files: ResultFiles, attribution: Attribution
) -> BaseException | None:
    """Run the evaluator as `__main__`, and return the error that spoilt the evaluation, if any.

    The evaluator's own exit spoils nothing. Nor does an error of its own after it has written both results.
    """
    attribution.begin_attempt()
    error = _catch(lambda: guard.run_evaluator("__main__", script))
    guard.check()
    if error is None or _is_evaluators_own_exit(error, script):
        return None
    if files.are_recorded and not attribution.raised_in_candidate(error):
        return None
    return error


def _catch(function: Callable[[], object]) -> BaseException | None:
    try:
        function()
    except BaseException as error:
        return error
    return None


def _is_evaluators_own_exit(error: BaseException, script: str) -> bool:
    """Whether a line of the evaluator asked to exit.

    The line must say so, since a candidate can hand the evaluator `sys.exit` as a function to call.
    """
    frames = [frame for frame in extract_tb(error.__traceback__) if "_sitebuiltins" not in frame.filename]
    innermost = frames[-1]
    mentions_exit = bool(re.search(r"(?i)exit|quit", innermost.line or ""))
    return isinstance(error, SystemExit) and innermost.filename == script and mentions_exit


def _record_callback_errors(errors: list[Exception], attribution: Attribution, module: ModuleType) -> None:
    """Patch `run_shinka_eval`, once it is imported, to add what the evaluator's callbacks raise to `errors`.

    Unpatched, it turns any error into "not correct", even a transient one of the evaluator's own.
    """
    if module.__name__ != "shinka.core.wrap_eval":
        return
    original = module.run_shinka_eval

    def call_and_record(callback: Callable[..., Any], *args: Any) -> Any:
        try:
            return callback(*args)
        except Exception as error:
            errors.append(error)
            raise

    @wraps(original)
    def run_shinka_eval(*args: Any, **kwargs: Any) -> Any:
        attribution.begin_attempt()  # importing the package may have started processes
        bound = inspect.signature(original).bind(*args, **kwargs)
        for name in _CALLBACK_PARAMETERS:
            if bound.arguments.get(name):
                bound.arguments[name] = partial(call_and_record, bound.arguments[name])
        return original(*bound.args, **bound.kwargs)

    vars(module)["run_shinka_eval"] = run_shinka_eval


def _to_result(verdict: dict[str, Any], metrics: dict[str, Any], options: ShinkaOptions) -> BridgeResult:
    """Build the result from correct.json and metrics.json. Only the `public` metrics are passed on."""
    is_correct = bool(verdict.get("correct"))
    score = metrics.get("combined_score", 0.0)
    if is_correct and not isinstance(score, (int, float)):
        raise NoResultError(f"the combined_score in metrics.json is {score!r}, and not a number")
    feedback = [verdict.get("error")]
    if options["text_feedback"]:
        text_feedback = metrics.get("text_feedback")
        feedback += text_feedback if isinstance(text_feedback, list) else [text_feedback]
    public = metrics.get("public")
    return {
        "valid": is_correct,
        "score": float(score or 0) if is_correct else None,
        "metrics": to_json_value(public) if isinstance(public, dict) else {},
        "feedback": to_text("\n".join(str(line) for line in feedback if line)),
    }
