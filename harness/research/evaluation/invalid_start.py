"""Refusing a task whose own program has no score or fails its tests, with the likely cause and its fix."""

import os
import re
import shlex
import shutil
from pathlib import Path

from harness.errors import ConfigError
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.user_tests import can_judge_by
from harness.research.task.definition import Task
from harness.research.task.gpu import lacks_gpu
from harness.research.task.summary import name_some
from harness.research.task.toolchain import python_of
from harness.workspace.check_result import SuiteResult
from harness.workspace.secret_filter import describe_left_out

_SHOWN_OUTPUT_CHARACTERS = 2000
_PARENT_FOLDERS_SEARCHED = 3
_SOMETHING_MISSING = re.compile(r"No module named|No such file|not found|Permission denied|ImportError")
_NO_NETWORK = re.compile(r"(?i)resolve host|name resolution|network is unreachable|offline mode|GOPROXY=off")
_MISSING_PROGRAM = re.compile(r"sh: (?:(?:line )?\d+: )?([^\s/:]+): (?:command )?not found")
_MISSING_SCRIPT = re.compile(r"can't open file '([^'/][^']*)'")
_MISSING_MODULE = re.compile(r"No module named '?(\w+)")


def require_valid_start(task: Task, measurement: Measurement, sandbox: str, where: str = "") -> None:
    """Refuse a task whose own program has no valid score, with the likely cause and its fix."""
    if measurement.outcome == "valid":
        return
    cause = measurement.why_not_valid
    problem = f"{task.folder}: the task's own program has no valid score{where}: {cause}"
    fixes = _suggest_fixes(task, cause, sandbox)
    if task.own_output:
        fixes.append("What was scored is the task's output/. Remove that folder to begin from a build.")
    raise ConfigError("\n".join([problem, *fixes]))


def require_usable_tests(task: Task, result: SuiteResult, sandbox: str) -> None:
    """Refuse tests that the user's own program fails in such a way that no new failure could be seen."""
    if can_judge_by(result):
        return
    if result.did_not_start:
        problem = f"{task.folder}: the test command did not start"
        advice = "Check the command."
    else:
        problem = f"{task.folder}: the tests fail before any change: the command {result.fault}"
        advice = (
            "A new failure could not be told from this one. Mend the tests, or leave those that fail out."
        )
    output = result.output[-_SHOWN_OUTPUT_CHARACTERS:].strip()
    lines = [problem, output, advice, *_suggest_fixes(task, output, sandbox)]
    raise ConfigError("\n".join(filter(None, lines)))


def _suggest_fixes(task: Task, cause: str, sandbox: str) -> list[str]:
    """Say how to give the steps what `cause` shows them to lack, such as a module, a file or a GPU."""
    if task.keeps_output and (unseen := [path for path in task.ignored if Path(path).name in cause]):
        return [f'With answer = "output", the build gets no file that git ignores, such as {unseen[0]}.']
    if lacks_gpu(cause) and not task.settings.sandbox.gpu:
        return ["Steps get no GPU unless you ask: pass --gpu, or set gpu = true under [sandbox]."]
    if task.in_place and "Read-only file system" in cause:
        return [f"Steps cannot write to {name_some(task.in_place)}: write to a new folder, or to $TMPDIR."]
    if _NO_NETWORK.search(cause):
        return ["Steps have no network: run the command once yourself, so that what it downloads is there."]
    if (program := _MISSING_PROGRAM.search(cause)) and not shutil.which(program[1]):
        return [f"{program[1]} is not on your PATH: correct its name, or install it."]
    if (script := _MISSING_SCRIPT.search(cause)) and not os.path.exists(task.folder / script[1]):
        return [f"Commands run in {task.folder}, which has no {script[1]}: correct the path."]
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
