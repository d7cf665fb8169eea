"""What a task's steps get from this machine: a Python, the files they may read, and an environment."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import ConfigError
from harness.process.scratch import scratch_root
from harness.process.visibility import installed_software, leaving_out, search_path
from harness.research.foreign.readers import BRIDGES
from harness.research.task import Task

_CHOOSE_DEVICES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Toolchain:
    python: str
    readable: Sequence[Path]
    environment: Mapping[str, str]
    devices: Sequence[Path] = ()

    def resolve(self, command: Sequence[str]) -> list[str]:
        return [self.python if command[0] == "python" else command[0], *command[1:]]


def find_toolchain(task: Task, ledger: Path) -> Toolchain:
    python = python_of(task)
    private = [*task.private, ledger, scratch_root()]
    extras = [_extra(task, entry, ledger) for entry in task.settings.sandbox.read]
    readable = [*leaving_out(private, installed_software(python)), *leaving_out(private, extras)]
    readable += [BRIDGES] if task.origin else []
    environment = {
        "PATH": search_path(os.path.dirname(python), readable),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
    }
    environment |= {"HARNESS_BRIDGES": str(BRIDGES)} if task.origin else {}
    devices = [path for pattern in task.settings.sandbox.devices for path in _devices(task, pattern)]
    if devices:  # a scheduler such as Slurm says by these which of them are ours
        environment |= {name: os.environ[name] for name in _CHOOSE_DEVICES if name in os.environ}
    return Toolchain(python, readable, environment | task.settings.sandbox.env, devices)


def python_of(task: Task) -> str:
    if (named := task.settings.python) is None:
        if not (
            found := shutil.which(os.path.expanduser(os.environ.get("HARNESS_PYTHON") or sys.executable))
        ):
            raise ConfigError("HARNESS_PYTHON: no such program")
        return os.path.abspath(found)
    if found := shutil.which(task.folder / os.path.expanduser(named) if "/" in named else named):
        return os.path.abspath(found)
    raise ConfigError(f"{task.folder / 'task.toml'}: python: {named!r} was not found")


def _devices(task: Task, pattern: str) -> list[Path]:
    """Only character devices, since a disk would give away every hidden file."""
    if not (found := [path for path in Path("/").glob(pattern[1:]) if path.is_char_device()]):
        raise ConfigError(f"{task.folder / 'task.toml'}: sandbox.devices: {pattern!r} matches no device")
    return found


def _extra(task: Task, entry: str, ledger: Path) -> Path:
    path, field = task.folder / os.path.expanduser(entry), f"{task.folder / 'task.toml'}: sandbox.read"
    if not os.path.exists(path):
        raise ConfigError(f"{field}: {entry!r} does not exist")
    if path.resolve().is_relative_to(task.folder) or path.resolve().is_relative_to(ledger):
        raise ConfigError(f"{field}: {entry!r} is inside the task or the ledger, which stay closed")
    return Path(os.path.abspath(path))
