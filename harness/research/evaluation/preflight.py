"""Checking, before a run spends, that the user's own program has a score and that an edit can change it."""

import math
import re
import shlex
from pathlib import Path

from harness.errors import ConfigError
from harness.files import File
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.task.model import Task
from harness.research.task.toolchain import python_of
from harness.text import one_line
from harness.workspace.snapshot import describe_left_out

_NO_PROGRAM = File(b")( This is no program in any language.\n")
_NOISE_IN_DEVIATIONS = 4
_FOLDERS_ABOVE = 3
_NOT_THERE = re.compile(r"No module named|No such file|not found|Permission denied|ImportError")


def require_valid_start(task: Task, measurement: Measurement, sandbox: str) -> None:
    """Refuse a task whose own program has no valid score, with the likely cause and its fix."""
    if measurement.outcome == "valid":
        return
    cause = measurement.why_not_valid
    advice = _advice(task, cause, sandbox)
    raise ConfigError(
        "\n".join([f"{task.folder}: the task's own program has no valid score: {cause}", *advice])
    )


async def check_reach(task: Task, own: Measurement, cases: list[str], evaluator: Evaluator) -> str | None:
    """Refuse a task whose score no edit can change. Gives a warning where that is likely, but not sure."""
    broken = await evaluator.measure("reach", dict.fromkeys(task.program, _NO_PROGRAM), cases)
    noise = _NOISE_IN_DEVIATIONS * own.error * math.sqrt(own.repeats + 1)
    if broken.score is None or abs(broken.score - (own.score or 0)) > noise:
        return None
    finding = f"the score stays the same with nonsense in place of {one_line(', '.join(task.program))}"
    advice = "The steps may be using an installed or another copy of that code"
    if not broken.program_was_read:
        raise ConfigError(
            f"{task.folder}: no edit can reach the score: {finding}, which the build never opens. {advice}"
        )
    tells_them_apart = own.is_exact and (broken.metrics, broken.feedback) != (own.metrics, own.feedback)
    return None if tells_them_apart else f"{finding}, so it may be that no edit can reach it. {advice}"


def _advice(task: Task, cause: str, sandbox: str) -> list[str]:
    if not _NOT_THERE.search(cause):
        return []
    advice = []
    missing = re.findall(r"No module named '?(\w+)", cause)
    outside = _module_above(task.folder, missing[-1]) if missing else None
    if missing and not outside:
        advice.append(f"Install it for {python_of(task)}, or name another Python in HARNESS_PYTHON.")
    where = "on a copy of the task" + ("" if sandbox == "none" else f", in the {sandbox} sandbox")
    if outside:
        flag = f"--read {shlex.quote(str(outside))}"
        advice.append(f"Steps run {where}, and {outside} is outside the task. Let them read it with {flag}")
    else:
        advice.append(f"Steps run {where}. Let them read what is outside the task with --read PATH.")
    if needed := {name: why for name, why in task.left_out.items() if Path(name).name in cause}:
        advice.append(f"Left out: {describe_left_out(needed)}. If that is no secret, name it with --include.")
    return advice


def _module_above(folder: Path, name: str) -> Path | None:
    """A Python module or package of that name, in or beside one of the folders just above the task."""
    for above in folder.parents[:_FOLDERS_ABOVE]:
        for path in (above / f"{name}.py", above / name, above / "src" / name):
            if path != folder and (path.is_file() or any(path.glob("*.py"))):
                return path
    return None
