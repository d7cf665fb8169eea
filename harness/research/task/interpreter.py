"""Choosing the Python that a task's steps get."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.errors import ConfigError
from harness.research.task.commands import steps_by_name, words_of
from harness.research.task.file import TaskFile

_USUAL_ENVIRONMENTS = (".venv", "venv")
_SHIM_TIMEOUT_SECONDS = 60


def find_python(folder: Path, settings: TaskFile, packages: Sequence[str], chosen: str | None) -> str:
    """Return the path of a task's Python: its `python` setting, else the `chosen` one, else a default.

    The default is our own Python. For a repository, it is that of its virtual environment, or else the one
    that its commands would get in the user's shell.
    """
    if configured := settings.python:
        is_path = "/" in configured
        program = shutil.which(folder / os.path.expanduser(configured) if is_path else configured)
        if not program:
            raise ConfigError(f"{folder / 'task.toml'}: python: {configured!r} was not found")
    elif chosen:
        program = shutil.which(os.path.expanduser(chosen))
        if not program:
            raise ConfigError(f"HARNESS_PYTHON: no such program: {chosen}")
    elif settings.bench:
        program = _own_python(folder, packages) or _python_of_shell(folder, settings) or sys.executable
    else:
        program = sys.executable
    return os.path.abspath(program)


def installed_modules(python: str) -> frozenset[str]:
    """The names of the modules that are installed for an interpreter, as far as its folders show them."""
    entries = Path(python).parent.parent.glob("lib/python*/*-packages/*")
    return frozenset(entry.name.partition(".")[0] for entry in entries)


def _own_python(folder: Path, packages: Sequence[str]) -> str | None:
    others = [name for name in packages if "/" not in name and name != "node_modules"]
    for name in sorted(others, key=lambda name: name not in _USUAL_ENVIRONMENTS):
        python = folder / name / "bin/python"
        if python.exists():
            return str(python)
        if python.is_symlink():
            raise ConfigError(f"{python} leads nowhere: make that virtual environment again, or remove it")
    return None


def _python_of_shell(folder: Path, settings: TaskFile) -> str | None:
    """The Python on the PATH. A shim, as pyenv has, fails in a sandbox, so it is asked for the real one."""
    program = shutil.which("python")
    if not program and not any("python" in words_of(step) for step in steps_by_name(settings).values()):
        program = shutil.which("python3")
    if not program or Path(program).parent.name != "shims":
        return program
    command = [program, "-I", "-c", "import sys; print(sys.executable)"]
    try:
        process = subprocess.run(command, cwd=folder, capture_output=True, timeout=_SHIM_TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(process.stdout).strip() or None
