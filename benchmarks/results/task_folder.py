"""Making a harness task of an AlgoTune task."""

import ast
import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.results.checkout import AlgoTuneTask
from benchmarks.results.steps import hidden_task
from harness.errors import ConfigError

_ROOT = Path(__file__).parents[2]
_STEPS = "benchmarks/results/steps"
_LANDLOCK_FILES = ("harness/sandbox/confinement/landlock.py", "harness/sandbox/confinement/kernel.py")

_GOAL = """\
Make Solver.solve in solver.py as fast as you can. description.txt has the problem. reference.py has the \
reference's `solve`, and the `is_solution` that every answer must pass.
The problems come from a hidden generator, all at one size, at which the reference takes about 100 ms. A \
solver must pass `is_solution` on any problem from it, and need not handle others. So it may rely on their \
size and types, and need be no more precise than that test demands.
The score is the median of the reference's time over yours. Another process times each call, and includes \
sending the problem and the answer through a pipe. Imports, Solver.__init__ and a first call on another \
problem are not timed, so compile there. No problem is given twice.
An answer is made of numbers, strings, bytes, lists, tuples, dicts and NumPy arrays. The solver can write \
only to $TMPDIR. It may not import ctypes, call exec, eval or compile, or change other modules. BLAS has one \
thread. Besides the standard library, there is: {packages}."""

_SOLVER = """\
from reference import {class_name}


class Solver:
    def __init__(self):
        self.reference = {class_name}()

    def solve(self, problem, **kwargs):
        return self.reference.solve(problem)
"""

_SETTINGS = """\
goal = {goal}
direction = "maximize"
editable = ["solver.py"]
hidden = ["hidden/"]
python = {python}
max_concurrent = 1
confirm_seconds = {confirm_seconds}

[sandbox]
read = [{library}]

[sandbox.env]
PYTHONPATH = {library}
OMP_NUM_THREADS = "1" # as in AlgoTune
OPENBLAS_NUM_THREADS = "1"
"""

_STEP = """
[{name}]
command = ["python", "-m", "benchmarks.results.steps.{name}"]
disk_mb = 8192
"""


@dataclass(frozen=True, kw_only=True)
class TaskWriter:
    """Writes task folders, which share one copy of the steps."""

    library: Path
    """Where the steps are. In a task's own folder, they would be part of every brief, and paid for."""
    python: Path
    packages: str
    confirm_seconds: float

    def write_library(self) -> None:
        steps = [str(path.relative_to(_ROOT)) for path in (_ROOT / _STEPS).glob("*.py")]
        names = [*steps, *_LANDLOCK_FILES]
        empty_packages = {f"{folder}/__init__.py": "" for name in names for folder in Path(name).parents[:-1]}
        _write(self.library, empty_packages | {name: (_ROOT / name).read_text() for name in names})

    def write(self, task: AlgoTuneTask, folder: Path, *, count: int, lists_times: bool = False) -> None:
        """Write a task whose every evaluation times `count` problems."""
        module = ast.parse(task.source)
        task_class = _find_task_class(task, module)
        _remove_generator(task_class)
        settings = _SETTINGS.format(
            goal=_quoted(_GOAL.format(packages=self.packages)),
            python=_quoted(self.python),
            library=_quoted(self.library),
            confirm_seconds=self.confirm_seconds,
        )
        hidden = {
            "class_name": task_class.name,
            "size": task.size,
            "count": count,
            "lists_times": lists_times,
        }
        files = {
            "task.toml": settings + "".join(_STEP.format(name=name) for name in ("inputs", "build", "score")),
            "description.txt": task.description,
            "solver.py": _SOLVER.format(class_name=task_class.name),
            "reference.py": f"{ast.unparse(module)}\n",
            "AlgoTuneTasks/base.py": (_ROOT / _STEPS / "stand_in.py").read_text(),
            hidden_task.TASK_FILE: task.source,
            hidden_task.SETTINGS_FILE: json.dumps(hidden),
        }
        _write(folder, files)


def _find_task_class(task: AlgoTuneTask, module: ast.Module) -> ast.ClassDef:
    for node in module.body:
        if isinstance(node, ast.ClassDef) and "Task" in map(ast.unparse, node.bases):
            return node
    raise ConfigError(f"{task.name}.py has no class that derives from Task")


def _remove_generator(task_class: ast.ClassDef) -> None:
    """Keep only the methods that solving and checking use, which is what AlgoTune shows its models."""
    methods = {node.name: node for node in task_class.body if isinstance(node, ast.FunctionDef)}
    used: set[str] = set()
    waiting = ["__init__", "solve", "is_solution"]
    while waiting:
        name = waiting.pop()
        if name in methods and name not in used:
            used.add(name)
            waiting += [node.attr for node in ast.walk(methods[name]) if isinstance(node, ast.Attribute)]
    task_class.body = [
        node for node in task_class.body if not isinstance(node, ast.FunctionDef) or node.name in used
    ]


def _quoted(value: object) -> str:
    return json.dumps(str(value), ensure_ascii=False)  # which is a TOML string too


def _write(folder: Path, files: dict[str, str]) -> None:
    """Write the files that differ, so that a run that is under way never finds one half written."""
    for name, text in files.items():
        path = folder / name
        if not path.exists() or path.read_bytes() != text.encode():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
