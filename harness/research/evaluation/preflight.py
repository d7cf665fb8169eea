"""Checking, before a run spends, that the user's own program has a score and that an edit can change it."""

import math
import re
import shlex
from pathlib import Path

from harness.errors import ConfigError
from harness.files import File
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.task.definition import Task
from harness.research.task.toolchain import python_of
from harness.text import one_line
from harness.workspace.secret_filter import describe_left_out

_NONSENSE_FILE = File(b")( This is no program in any language.\n")
_NOISE_IN_DEVIATIONS = 4
_PARENT_FOLDERS_SEARCHED = 3
_SOMETHING_MISSING = re.compile(r"No module named|No such file|not found|Permission denied|ImportError")
_MISSING_MODULE = re.compile(r"No module named '?(\w+)")


def require_valid_start(task: Task, measurement: Measurement, sandbox: str) -> None:
    """Refuse a task whose own program has no valid score, with the likely cause and its fix."""
    if measurement.outcome == "valid":
        return
    cause = measurement.why_not_valid
    problem = f"{task.folder}: the task's own program has no valid score: {cause}"
    raise ConfigError("\n".join([problem, *_suggest_fixes(task, cause, sandbox)]))


async def check_reach(
    task: Task, original: Measurement, cases: list[str], evaluator: Evaluator
) -> str | None:
    """Refuse a task whose score no edit can change. Return a warning where that is likely, but not sure.

    The test is to put nonsense in every editable file, and compare the result with the `original`.
    """
    nonsense = await evaluator.measure("reach", dict.fromkeys(task.program, _NONSENSE_FILE), cases)
    noise = _NOISE_IN_DEVIATIONS * original.error * math.sqrt(original.repeats + 1)
    if nonsense.score is None or abs(nonsense.score - (original.score or 0)) > noise:
        return None

    finding = f"the score stays the same with nonsense in place of {one_line(', '.join(task.program))}"
    advice = "The steps may be using an installed or another copy of that code"
    if not nonsense.program_was_read:
        raise ConfigError(
            f"{task.folder}: no edit can reach the score: {finding}, which the build never opens. {advice}"
        )
    output_differs = nonsense.metrics != original.metrics or nonsense.feedback != original.feedback
    if original.is_exact and output_differs:
        return None
    return f"{finding}, so it may be that no edit can reach it. {advice}"


def _suggest_fixes(task: Task, cause: str, sandbox: str) -> list[str]:
    """Say how to give the steps a module or a file that `cause` shows them to lack."""
    if not _SOMETHING_MISSING.search(cause):
        return []
    fixes = []
    missing_modules = _MISSING_MODULE.findall(cause)
    module_path = _find_module_above(task.folder, missing_modules[-1]) if missing_modules else None
    if missing_modules and not module_path:
        fixes.append(f"Install it for {python_of(task)}, or name another Python in HARNESS_PYTHON.")

    where = "on a copy of the task"
    if sandbox != "none":
        where += f", in the {sandbox} sandbox"
    if module_path:
        flag = f"--read {shlex.quote(str(module_path))}"
        fixes.append(
            f"Steps run {where}, and {module_path} is outside the task. Let them read it with {flag}"
        )
    else:
        fixes.append(f"Steps run {where}. Let them read what is outside the task with --read PATH.")

    needed = {name: reason for name, reason in task.left_out.items() if Path(name).name in cause}
    if needed:
        fixes.append(f"Left out: {describe_left_out(needed)}. If that is no secret, name it with --include.")
    return fixes


def _find_module_above(task_folder: Path, name: str) -> Path | None:
    """Find a Python module or package of that name, in or beside one of the folders just above the task."""
    for parent in task_folder.parents[:_PARENT_FOLDERS_SEARCHED]:
        for path in (parent / f"{name}.py", parent / name, parent / "src" / name):
            if path != task_folder and (path.is_file() or any(path.glob("*.py"))):
                return path
    return None
