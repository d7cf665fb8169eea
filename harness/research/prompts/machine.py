"""Finding out what the machine offers to a candidate's code, so that no role has to guess."""

import json
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.research.evaluation.evaluator import usable_cores
from harness.research.task.definition import Task
from harness.sandbox.execution import MEGABYTE
from harness.text import one_line
from harness.workspace.toolchain import Toolchain

_COMPILERS = ("gcc", "g++", "clang", "gfortran", "nvcc", "rustc", "go", "javac")
_NUMERICAL_PACKAGES = re.compile(
    r"numpy|scipy|numba|cython|pythran|cffi|numexpr|jax|torch|triton|tensorflow|cupy\w*|pandas|polars"
    r"|scikit_learn|sympy|mpmath|gmpy2|networkx|shapely|cvxpy|ortools|highspy|pulp|z3_solver|python_sat"
)
_DISTRIBUTION = re.compile(r"(?P<name>[\w.]+)-(?P<version>\d[\w.+]{0,30})(-py[\d.]+)?\.(dist|egg)-info")
_PRINT_VERSION_AND_PATH = "import json, sys; print(json.dumps([sys.version.split()[0], sys.path]))"
_PYTHON_TIMEOUT_SECONDS = 60
_GPU_DEVICE = re.compile(r"nvidia\d+|kfd|dxg|renderD\d+")
_GPU_MODEL = re.compile(r"(?m)^Model:\s*(.+)$")


@dataclass(frozen=True, kw_only=True)
class Python:
    """The interpreter that a task's steps get."""

    version: str
    packages: Sequence[str]
    """The well-known numerical packages that it has, each with its version."""


@dataclass(frozen=True, kw_only=True)
class Machine:
    """What the step that runs a candidate can use."""

    cores: int
    evaluations_at_once: int
    memory_mb: int
    gpu: str | None
    python: Python | None
    """None if the program has no Python file, or the interpreter did not say."""
    compilers: Sequence[str]


def find_machine(task: Task, toolchain: Toolchain) -> Machine:
    """Look at this machine as the task's steps find it. It starts a process, so call it in a thread."""
    settings = task.settings
    cores = usable_cores()
    search_path = toolchain.environment["PATH"]
    is_python = any(path.endswith(".py") for path in task.program)
    return Machine(
        cores=cores,
        evaluations_at_once=settings.max_concurrent or (1 if settings.bench else cores),
        memory_mb=psutil.virtual_memory().total // MEGABYTE,
        gpu=_name_gpu(toolchain.devices),
        python=_find_python(toolchain, settings.candidate_step.command) if is_python else None,
        compilers=[name for name in _COMPILERS if shutil.which(name, path=search_path)],
    )


def _find_python(toolchain: Toolchain, step_command: Sequence[str]) -> Python | None:
    no_site = ["-S"] if step_command[1:2] == ["-S"] else []
    command = [toolchain.python, "-I", *no_site, "-c", _PRINT_VERSION_AND_PATH]
    try:
        process = subprocess.run(command, capture_output=True, env={}, timeout=_PYTHON_TIMEOUT_SECONDS)
        version, folders = json.loads(process.stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None

    versions: dict[str, str] = {}
    for entry in (entry for folder in folders for entry in Path(folder).glob("*-info")):
        found = _DISTRIBUTION.fullmatch(entry.name.lower())
        is_notable = found and _NUMERICAL_PACKAGES.fullmatch(found["name"])
        if found and is_notable and any(map(entry.is_relative_to, toolchain.readable)):
            versions.setdefault(found["name"].replace("_", "-"), found["version"])
    return Python(version=one_line(version), packages=[" ".join(item) for item in sorted(versions.items())])


def _name_gpu(devices: Sequence[Path]) -> str | None:
    """Name the kind of GPU among these devices. Only NVIDIA's driver gives its model in a file."""
    if not any(_GPU_DEVICE.fullmatch(device.name) for device in devices):
        return None
    files = Path("/proc/driver/nvidia/gpus").glob("*/information")
    models = {model for file in files for model in _GPU_MODEL.findall(file.read_text())}
    return one_line(", ".join(sorted(models))) or "one of unknown model"
