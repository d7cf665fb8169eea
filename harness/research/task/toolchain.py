"""Finding what a task's steps get from this machine: a Python, readable paths, devices and an environment."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness.errors import ConfigError
from harness.research.task.definition import Task
from harness.research.task.importers.bridged_settings import BRIDGES_FOLDER
from harness.sandbox.readable_paths import installed_software, leaving_out, search_path
from harness.sandbox.scratch import scratch_root
from harness.workspace.patterns import outermost
from harness.workspace.python_imports import import_roots
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.toolchain import Toolchain

# A scheduler such as Slurm uses these to say which devices are ours.
_DEVICE_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
# A path that the task reads from outside may be a whole data set, so only its top is searched for secrets.
_SECRET_SEARCH_DEPTH = 3
_SECRET_SEARCH_FILES = 5000
_KERNEL_FOLDERS = ("/sys", "/proc", "/dev")  # not searched, since reading a file there may block


def find_toolchain(task: Task, ledger: Path) -> Toolchain:
    """Work out everything that the task's steps may use, apart from the task's own files."""
    python = python_of(task)
    private = [*task.private, ledger, scratch_root()]
    software = list(leaving_out(private, installed_software(python)))
    secrets = SecretFilter(include=task.settings.include)
    extras = _extra_readable_paths(task, ledger=ledger, private=private, secrets=secrets)
    readable = [*software, *extras]
    if task.origin:
        readable.append(BRIDGES_FOLDER)
    devices = [path for pattern in task.settings.sandbox.devices for path in _find_devices(task, pattern)]
    linked = [
        path for path in extras if not path.is_relative_to(task.folder) and path not in task.folder.parents
    ]
    return Toolchain(
        readable=readable,
        environment=_environment(task, python=python, readable=readable, has_devices=bool(devices)),
        import_roots=_import_roots(task, software=software, linked=linked),
        links={os.path.relpath(path, task.folder): path for path in linked},
        masked=[path for extra in extras for path in _secret_files_under(extra, secrets)],
        devices=devices,
        python=python,
        position=_position_of_copy(task, linked),
    )


def python_of(task: Task) -> str:
    """Return the path of the task's Python: its `python` setting, else $HARNESS_PYTHON, else our own."""
    configured = task.settings.python
    if configured is None:
        program = shutil.which(os.path.expanduser(os.environ.get("HARNESS_PYTHON") or sys.executable))
        if not program:
            raise ConfigError("HARNESS_PYTHON: no such program")
    else:
        is_path = "/" in configured
        program = shutil.which(task.folder / os.path.expanduser(configured) if is_path else configured)
        if not program:
            raise ConfigError(f"{task.folder / 'task.toml'}: python: {configured!r} was not found")
    return os.path.abspath(program)


def _environment(task: Task, *, python: str, readable: Sequence[Path], has_devices: bool) -> dict[str, str]:
    environment = {
        "PATH": search_path(os.path.dirname(python), readable),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
    }
    if task.origin:
        environment["HARNESS_BRIDGES"] = str(BRIDGES_FOLDER)
    if has_devices:
        environment.update({name: os.environ[name] for name in _DEVICE_VARIABLES if name in os.environ})
    return environment | task.settings.sandbox.env


def _import_roots(task: Task, *, software: Sequence[Path], linked: Sequence[Path]) -> list[str]:
    """List where Python looks first: the task's own roots, then folders above it that hold a linked path."""
    own_roots = import_roots(task.folder, [*task.public, *task.ignored], software)
    folders_above = [path.parent for path in linked if path.parent in task.folder.parents]
    return [*own_roots, *dict.fromkeys(os.path.relpath(folder, task.folder) for folder in folders_above)]


def _position_of_copy(task: Task, linked: Sequence[Path]) -> str:
    """Return the path of the task's copy in its scratch folder.

    The copy keeps the task's place among the paths that it reads, so that `../common.py` is found.
    """
    if not linked:
        return task.folder.name if task.origin else "task"
    return os.path.relpath(task.folder, os.path.commonpath([task.folder.parent, *linked]))


def _find_devices(task: Task, pattern: str) -> list[Path]:
    """List the character devices that match. Never a disk, which would give away every hidden file."""
    devices = [path for path in Path("/").glob(pattern.removeprefix("/")) if path.is_char_device()]
    if not devices:
        raise ConfigError(f"{task.folder / 'task.toml'}: sandbox.devices: {pattern!r} matches no device")
    return devices


def _extra_readable_paths(
    task: Task, *, ledger: Path, private: Sequence[Path], secrets: SecretFilter
) -> list[Path]:
    """List the paths of `sandbox.read`, without private folders, or secret files that it does not name."""
    requested = [_resolve_read_entry(task, entry, ledger) for entry in task.settings.sandbox.read]
    allowed = outermost(list(leaving_out(private, requested)))
    return [path for path in allowed if path in requested or not _is_secret_file(path, secrets)]


def _resolve_read_entry(task: Task, entry: str, ledger: Path) -> Path:
    path = task.folder / os.path.expanduser(entry)
    setting = "--read" if entry in task.options.read else f"{task.folder / 'task.toml'}: sandbox.read"
    if not os.path.exists(path):
        raise ConfigError(f"{setting}: {entry!r} does not exist")
    if path.resolve().is_relative_to(task.folder) or path.resolve().is_relative_to(ledger):
        raise ConfigError(f"{setting}: {entry!r} is inside the task or the ledger, which stay closed")
    return Path(os.path.abspath(path))


def _is_secret_file(path: Path, secrets: SecretFilter) -> bool:
    return path.is_file() and bool(secrets.reason_on_disk(path.parent, path.name))


def _secret_files_under(folder: Path, secrets: SecretFilter) -> Iterator[Path]:
    if len(folder.parts) > 1 and f"/{folder.parts[1]}" in _KERNEL_FOLDERS:
        return
    for path in islice(_files_near_top(folder), _SECRET_SEARCH_FILES):
        if secrets.reason_on_disk(folder.parent, str(path.relative_to(folder.parent))):
            yield path


def _files_near_top(folder: Path) -> Iterator[Path]:
    """Yield the regular files in the first few levels of a folder, the shallowest first."""
    level = [folder]
    for _ in range(_SECRET_SEARCH_DEPTH):
        next_level = []
        for parent in level:
            with suppress(OSError), os.scandir(parent) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        next_level.append(Path(entry.path))
                    elif entry.is_file(follow_symlinks=False):
                        yield Path(entry.path)
        level = next_level
