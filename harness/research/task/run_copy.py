"""The copy of a task that a run keeps in its folder, and loading the task again for a resume."""

import json
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from harness.errors import ConfigError
from harness.files import File, Files
from harness.paths import format_of
from harness.research.task.definition import Task
from harness.research.task.file import TaskOptions
from harness.research.task.folder import TASK_LIMIT, read_task_folder
from harness.research.task.loading import load_task
from harness.text import say
from harness.workspace.listing import list_folder
from harness.workspace.secret_filter import SecretFilter

_FIRST_COPY = "task"
_IGNORED_LIST_SUFFIX = ".ignored"
"""Ends the name of the file, beside a run's copy of a task, that lists the files which git ignored."""
_PROGRAM_ARCHIVE = "program.zip"
"""All that is kept of a repository: its editable files, as one file, which takes one sync of the disk."""
_ZIP_EXECUTABLE = 0o111 << 16
_ZIP_READABLE = 0o644 << 16


def first_copy(task: Task) -> dict[str, File]:
    """The files that a new run keeps of its task, by their path in the run's folder."""
    if task.settings.bench:
        return {_PROGRAM_ARCHIVE: _archive(task.program)}
    return _whole_copy(task, _FIRST_COPY)


def later_copy(task: Task) -> dict[str, File]:
    """The files that a resumed run adds, if the scorer has changed."""
    return {} if task.settings.bench else _whole_copy(task, f"{_FIRST_COPY}-{task.scorer}")


def load_to_resume(
    folder: Path, *, run_folder: Path, scorer: str, options: TaskOptions, ledger: Path
) -> Task:
    """Load the task as it stands now, but with the editable files that the run began with."""
    archive = run_folder / _PROGRAM_ARCHIVE
    if format_of(folder) or (options.bench and folder.is_dir()):
        current = load_task(folder, ledger, options)
    elif archive.exists():
        raise ConfigError(
            f"{folder} is gone or has lost its task.toml, and a run keeps no whole copy of a repository: "
            "put it back, or after a move, run harness report --task with its new folder"
        )
    else:
        say(f"{folder} is gone, so the run goes on with its own copy")
        latest = run_folder / f"{_FIRST_COPY}-{scorer}"
        current = _load_copy(latest if latest.is_dir() else run_folder / _FIRST_COPY, ledger, options)

    first_files = _read_archive(archive) if archive.exists() else _files_of_copy(run_folder / _FIRST_COPY)
    first_text_files = {path: file for path, file in first_files.items() if file.text is not None}
    if current.guard:
        guard = replace(current.guard, existing=current.guard.existing | first_text_files.keys())
        current = replace(current, guard=guard)
    fixed_files = {path: file for path, file in current.public.items() if not current.may_edit(path)}
    return replace(current, folder=folder, public={**fixed_files, **current.program_in(first_text_files)})


def _whole_copy(task: Task, name: str) -> dict[str, File]:
    copy = {f"{name}/{path}": file for path, file in task.files.items()}
    copy[name + _IGNORED_LIST_SUFFIX] = File(json.dumps(list(task.ignored)).encode())
    return copy


def _load_copy(folder: Path, ledger: Path, options: TaskOptions) -> Task:
    """Read a whole copy. The files that git ignored in the original count as ignored."""
    ignored_list = folder.with_name(folder.name + _IGNORED_LIST_SUFFIX)
    ignored = json.loads(ignored_list.read_bytes()) if ignored_list.exists() else None
    return load_task(folder, ledger, options, ignored)


def _files_of_copy(folder: Path) -> Files:
    """Read the files of a whole copy, whether or not they still make a task that can be run."""
    listing = list_folder(folder, TASK_LIMIT, follow_links=True, ignored=())
    return read_task_folder(listing, SecretFilter(include=["."])).files


def _archive(files: Files) -> File:
    content = BytesIO()
    with ZipFile(content, "w") as archive:
        for path, file in files.items():
            entry = ZipInfo(path)
            entry.external_attr = _ZIP_READABLE | (_ZIP_EXECUTABLE if file.executable else 0)
            archive.writestr(entry, file.content)
    return File(content.getvalue())


def _read_archive(path: Path) -> Files:
    try:
        with ZipFile(path) as archive:
            return {
                entry.filename: File(
                    archive.read(entry), executable=bool(entry.external_attr & _ZIP_EXECUTABLE)
                )
                for entry in archive.infolist()
            }
    except (OSError, BadZipFile) as error:
        raise ConfigError(f"{path} cannot be read: {error}") from error
