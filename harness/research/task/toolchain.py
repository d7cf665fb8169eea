"""What a task's steps get from this machine: a Python, the files they may read, and an environment."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness.errors import ConfigError
from harness.research.task.importers.readers import BRIDGES
from harness.research.task.model import Task
from harness.sandbox.readable_paths import installed_software, leaving_out, search_path
from harness.sandbox.scratch import scratch_root
from harness.workspace.snapshot import SecretFilter
from harness.workspace.toolchain import Toolchain, import_roots, outermost

_CHOOSE_DEVICES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
# What a task reads from outside may be a whole data set, so only its top is searched for secrets.
_SEARCHED_LEVELS = 3
_SEARCHED_FILES = 5000


def find_toolchain(task: Task, ledger: Path) -> Toolchain:
    python = python_of(task)
    private = [*task.private, ledger, scratch_root()]
    software = list(leaving_out(private, installed_software(python)))
    named = [_extra(task, entry, ledger) for entry in task.settings.sandbox.read]
    extras = outermost(list(leaving_out(private, named)))
    secrets = SecretFilter(include=task.settings.include)
    extras = [path for path in extras if path in named or not _is_secret_file(path, secrets)]
    readable = [*software, *extras, *([BRIDGES] if task.origin else [])]
    environment = {
        "PATH": search_path(os.path.dirname(python), readable),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
    }
    environment |= {"HARNESS_BRIDGES": str(BRIDGES)} if task.origin else {}
    devices = [path for pattern in task.settings.sandbox.devices for path in _devices(task, pattern)]
    if devices:  # a scheduler such as Slurm says by these which of them are ours
        environment |= {name: os.environ[name] for name in _CHOOSE_DEVICES if name in os.environ}
    beside = [
        path for path in extras if not path.is_relative_to(task.folder) and path not in task.folder.parents
    ]
    modules_above = [path.parent for path in beside if path.parent in task.folder.parents]
    return Toolchain(
        readable,
        environment | task.settings.sandbox.env,
        import_roots=[
            *import_roots(task.folder, [*task.public, *task.ignored], software),
            *dict.fromkeys(os.path.relpath(folder, task.folder) for folder in modules_above),
        ],
        links={os.path.relpath(path, task.folder): path for path in beside},
        masked=[path for extra in extras for path in _secrets_under(extra, secrets)],
        devices=devices,
        python=python,
        position=_position(task, beside),
    )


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


def _position(task: Task, beside: Sequence[Path]) -> str:
    """The copy keeps the task's place among the paths that it reads, so that `../common.py` is found."""
    if not beside:
        return task.folder.name if task.origin else "task"
    return os.path.relpath(task.folder, os.path.commonpath([task.folder.parent, *beside]))


def _devices(task: Task, pattern: str) -> list[Path]:
    """Only character devices, since a disk would give away every hidden file."""
    if not (found := [path for path in Path("/").glob(pattern[1:]) if path.is_char_device()]):
        raise ConfigError(f"{task.folder / 'task.toml'}: sandbox.devices: {pattern!r} matches no device")
    return found


def _extra(task: Task, entry: str, ledger: Path) -> Path:
    path = task.folder / os.path.expanduser(entry)
    field = "--read" if entry in task.options.read else f"{task.folder / 'task.toml'}: sandbox.read"
    if not os.path.exists(path):
        raise ConfigError(f"{field}: {entry!r} does not exist")
    if path.resolve().is_relative_to(task.folder) or path.resolve().is_relative_to(ledger):
        raise ConfigError(f"{field}: {entry!r} is inside the task or the ledger, which stay closed")
    return Path(os.path.abspath(path))


def _is_secret_file(path: Path, secrets: SecretFilter) -> bool:
    return path.is_file() and bool(secrets.reason_on_disk(path.parent, path.name))


def _secrets_under(extra: Path, secrets: SecretFilter) -> Iterator[Path]:
    if extra.parts[1:2] in (("sys",), ("proc",), ("dev",)):  # reading a file there may block
        return
    for path in islice(_top_files(extra), _SEARCHED_FILES):
        if secrets.reason_on_disk(extra.parent, str(path.relative_to(extra.parent))):
            yield path


def _top_files(folder: Path) -> Iterator[Path]:
    """The plain files of the first few levels, the shallowest first."""
    level = [folder]
    for _ in range(_SEARCHED_LEVELS):
        below = []
        for parent in level:
            with suppress(OSError), os.scandir(parent) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        below.append(Path(entry.path))
                    elif entry.is_file(follow_symlinks=False):
                        yield Path(entry.path)
        level = below
