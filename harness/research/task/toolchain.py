"""Finding what a task's steps get from this machine: a Python, readable paths, devices and an environment."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import ConfigError
from harness.research.task.commands import steps_by_name, words_of
from harness.research.task.definition import Task
from harness.research.task.file_kinds import describe_check_file, is_in_docs_or_examples
from harness.research.task.gpu import driver_paths, gpu_devices, toolkit_variables
from harness.research.task.importers.bridged_settings import BRIDGES_FOLDER
from harness.research.task.interpreter import find_python
from harness.sandbox.readable_paths import installed_software, leaving_out, search_path
from harness.sandbox.scratch import scratch_root
from harness.workspace.patterns import outermost
from harness.workspace.python_imports import PROJECT_FILES, import_roots
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.secret_search import secrets_under
from harness.workspace.toolchain import Toolchain
from harness.workspace.tools import Tools, find_tools

# A scheduler such as Slurm uses these to say which devices are ours.
_DEVICE_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def find_toolchain(task: Task, ledger: Path) -> Toolchain:
    """Work out everything that the task's steps may use, apart from the task's own files."""
    python = python_of(task)
    private = [*task.private, ledger, scratch_root()]
    packages = {name: task.folder / name for name in task.packages}
    tools = _tools_of(task, packages)
    devices = [path for pattern in task.settings.sandbox.devices for path in _find_devices(task, pattern)]
    software = [*installed_software(python), *tools.readable]
    if task.settings.sandbox.gpu:
        devices += gpu_devices()
        software += driver_paths()
    software = list(leaving_out(private, software))

    secrets = SecretFilter(include=task.settings.include)
    extras = _extra_readable_paths(task, ledger=ledger, private=private, secrets=secrets)
    readable = [*software, *extras]
    if task.origin:
        readable.append(BRIDGES_FOLDER)
    linked = [
        path for path in extras if not path.is_relative_to(task.folder) and path not in task.folder.parents
    ]
    return Toolchain(
        readable=outermost(readable) if tools.readable else readable,
        environment=_environment(task, tools, python=python, readable=readable, has_devices=bool(devices)),
        import_roots=_import_roots(task, software=software, linked=linked),
        links=packages | {os.path.relpath(path, task.folder): path for path in linked},
        masked=[
            path.parent / name for path in extras for name in secrets_under(path.parent, path.name, secrets)
        ],
        devices=list(dict.fromkeys(devices)),
        python=python,
        position=_position_of_copy(task, linked),
    )


def with_data_in_place(task: Task, toolchain: Toolchain) -> Toolchain:
    """Add read-only links to the data that is too large to copy. That is for steps, and for no role."""
    return replace(
        toolchain,
        readable=[*toolchain.readable, *task.in_place.values()],
        links={**toolchain.links, **task.in_place},
        masked=[*toolchain.masked, *((task.folder / name).resolve() for name in task.masked)],
    )


def python_of(task: Task) -> str:
    """Return the path of the task's Python."""
    return find_python(task.folder, task.settings, task.packages, task.chosen_python)


def _tools_of(task: Task, packages: Mapping[str, Path]) -> Tools:
    """What `[bench]` and `[test]` need beyond the system's software."""
    words = [word for step in steps_by_name(task.settings).values() for word in words_of(step)]
    if not words:
        return Tools()
    return find_tools(task.folder, names=task.public, packages=packages.values(), words=words)


def _environment(
    task: Task, tools: Tools, *, python: str, readable: Sequence[Path], has_devices: bool
) -> dict[str, str]:
    bin_folder = os.path.dirname(python)
    folders = [bin_folder] if tools.bin_folders else []
    folders += [*tools.bin_folders, *search_path(bin_folder, readable).split(os.pathsep)]
    environment = {
        "PATH": os.pathsep.join(dict.fromkeys(folders)),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        **tools.variables,
    }
    prefix = Path(bin_folder).parent
    if task.settings.bench and (prefix / "pyvenv.cfg").exists():
        environment["VIRTUAL_ENV"] = str(prefix)
    if task.origin:
        environment["HARNESS_BRIDGES"] = str(BRIDGES_FOLDER)
    if has_devices:
        environment.update({name: os.environ[name] for name in _DEVICE_VARIABLES if name in os.environ})
    if task.settings.sandbox.gpu:
        environment.update(toolkit_variables(readable))
    return environment | task.settings.sandbox.env


def _import_roots(task: Task, *, software: Sequence[Path], linked: Sequence[Path]) -> list[str]:
    """List where Python looks first: the task's own roots, then folders above it that hold a linked path."""
    names = [*task.public, *task.ignored]
    if task.settings.bench:
        names = list(filter(_may_mark_import_root, names))
    own_roots = import_roots(task.folder, names, software)
    folders_above = [path.parent for path in linked if path.parent in task.folder.parents]
    return [*own_roots, *dict.fromkeys(os.path.relpath(folder, task.folder) for folder in folders_above)]


def _may_mark_import_root(path: str) -> bool:
    """Whether a file is outside the tests and examples, whose sample projects are not to be imported."""
    folder = os.path.dirname(path)
    is_marker = os.path.basename(path) in (*PROJECT_FILES, "__init__.py")
    return is_marker and not (
        is_in_docs_or_examples(folder.split("/")) or describe_check_file(f"{folder}/__init__.py")
    )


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
