"""Reading a task's folder into a `Task`, and refusing a task that cannot be run."""

import json
from collections.abc import Collection
from pathlib import Path

from wcmatch import glob

from harness.config import parse_toml, read_text, validate
from harness.errors import ConfigError
from harness.files import File, Files
from harness.paths import existing_task
from harness.research.task.definition import (
    IGNORED_LIST_SUFFIX,
    MAX_PROGRAM_BYTES,
    Task,
    matches_hidden_pattern,
)
from harness.research.task.evolve_blocks import marker_error
from harness.research.task.file import TaskFile, TaskOptions
from harness.research.task.importers.api_keys import redact_config_file
from harness.research.task.importers.base import Origin
from harness.research.task.importers.registry import import_task
from harness.workspace.listing import FolderListing, list_folder
from harness.workspace.patterns import matches
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.size_limit import SizeLimit
from harness.workspace.snapshot import Snapshot, read_task_folder

TASK_LIMIT = SizeLimit(
    files=10_000,
    bytes=200_000_000,
    advice="Keep large data outside the task, and name it with --read or under [sandbox] read",
)


def load_task(
    given: Path, ledger: Path, options: TaskOptions | None = None, ignored: Collection[str] | None = None
) -> Task:
    """Read and check the task at `given`, which is a folder or its task.toml.

    `ignored`, if passed, lists the files to treat as ignored, in place of git's own rules.
    """
    folder = existing_task(given)
    options = options or TaskOptions()
    if folder == ledger:
        raise ConfigError(f"{folder}: the ledger cannot be the task's own folder")
    settings, origin = _read_settings(folder)
    settings = _add_options(settings, options)
    source = origin.source if origin else folder / "task.toml"
    snapshot = _read_files(folder, settings, origin=origin, ledger=ledger, ignored=ignored)
    hidden = _find_hidden_files(snapshot, settings, source)
    task = Task(
        folder=folder,
        settings=settings,
        public={path: file for path, file in snapshot.files.items() if path not in hidden},
        hidden=hidden,
        ignored={path: file for path, file in snapshot.ignored.items() if path not in hidden},
        left_out=snapshot.left_out,
        options=options,
        origin=origin,
    )
    _check_program(task, source)
    return task


def load_copy(folder: Path, ledger: Path, options: TaskOptions) -> Task:
    """Read a run's own copy of a task. The files that git ignored in the original count as ignored."""
    ignored_list = folder.with_name(folder.name + IGNORED_LIST_SUFFIX)
    ignored = json.loads(ignored_list.read_bytes()) if ignored_list.exists() else None
    return load_task(folder, ledger, options, ignored)


def files_of_copy(folder: Path) -> Files:
    """Read the files of a run's own copy, whether or not they still make a task that can be run."""
    listing = list_folder(folder, TASK_LIMIT, follow_links=True, ignored=())
    return read_task_folder(listing, TASK_LIMIT, SecretFilter(include=["."]), _unchanged).files


def _read_settings(folder: Path) -> tuple[TaskFile, Origin | None]:
    if imported := import_task(folder):
        return imported.settings, imported.origin
    source = folder / "task.toml"
    return validate(TaskFile, parse_toml(read_text(source), source), source), None


def _add_options(settings: TaskFile, options: TaskOptions) -> TaskFile:
    """Return the settings with the command line's --include and --read added."""
    update: dict[str, object] = {"include": [*settings.include, *options.include]}
    if options.read:
        readable = [*settings.sandbox.read, *options.read]
        update["sandbox"] = settings.sandbox.model_copy(update={"read": readable})
    return settings.model_copy(update=update)


def _read_files(
    folder: Path, settings: TaskFile, *, origin: Origin | None, ledger: Path, ignored: Collection[str] | None
) -> Snapshot:
    """Read the folder, without the ledger, secret files, and the output of another tool's runs."""
    run_outputs = [(folder / path).resolve() for path in origin.products] if origin else []
    listing = list_folder(folder, TASK_LIMIT, [ledger, *run_outputs], follow_links=True, ignored=ignored)
    _unignore_editable_files(listing, settings)
    secrets = SecretFilter(include=[*settings.include, *_answer_key_patterns(listing, settings)])
    return read_task_folder(listing, TASK_LIMIT, secrets, redact_config_file if origin else _unchanged)


def _unchanged(path: str, file: File) -> File:
    return file


def _unignore_editable_files(listing: FolderListing, settings: TaskFile) -> None:
    """Treat the files that `editable` names explicitly as part of the program, even if git ignores them."""
    for ignored_path, sizes in listing.ignored.items():
        patterns = [
            pattern
            for pattern in settings.editable
            if pattern == ignored_path or pattern.startswith(f"{ignored_path}/")
        ]
        for path in list(sizes):
            if any(matches(path, pattern) for pattern in patterns):
                listing.files[path] = sizes.pop(path)


def _answer_key_patterns(listing: FolderListing, settings: TaskFile) -> list[str]:
    """Return a pattern for each hidden `.key` file: an answer key for the scorer, and not a secret key."""
    return [
        glob.escape(path)
        for path in (*listing.files, *listing.ignored_files)
        if path.endswith(".key") and any(matches_hidden_pattern(path, pattern) for pattern in settings.hidden)
    ]


def _find_hidden_files(snapshot: Snapshot, settings: TaskFile, source: Path) -> Files:
    """Select the files that `hidden` names. Real paths are compared, so a link to one is hidden too."""
    folder = snapshot.folder
    files = snapshot.files | snapshot.ignored
    real_paths: set[Path] = set()
    for pattern in settings.hidden:
        matching = [path for path in (*files, *snapshot.left_out) if matches_hidden_pattern(path, pattern)]
        if not matching:
            raise ConfigError(f"{source}: hidden: {pattern!r} matches no file, so it would hide nothing")
        real_paths.update((folder / path).resolve() for path in matching)
    return {path: file for path, file in files.items() if (folder / path).resolve() in real_paths}


def _check_program(task: Task, source: Path) -> None:
    """Refuse an `editable` pattern that selects nothing, unpaired markers, and an oversized program."""
    program = task.program
    for pattern in task.settings.editable:
        if any(matches(path, pattern) for path in program):
            continue
        if program and glob.is_magic(pattern):  # it may be meant for files that candidates will add
            continue
        raise ConfigError(f"{source}: editable: {pattern!r} {_why_not_editable(task, pattern)}")
    for path, file in program.items():
        if error := marker_error(file):
            raise ConfigError(f"{task.folder / path}: {error}")
    if sum(len(file.content) for file in program.values()) > MAX_PROGRAM_BYTES:
        raise ConfigError(
            f"{source}: editable: these files are over the limit of {MAX_PROGRAM_BYTES:,} bytes"
        )


def _why_not_editable(task: Task, pattern: str) -> str:
    if pattern in task.settings.trusted_scripts:
        return "is named by a trusted step, which runs on the original files and reads $HARNESS_OUT"
    if any(matches(path, pattern) for path in task.hidden):
        return "is hidden"
    if pattern in task.left_out:
        return f"{task.left_out[pattern]}; take the secret out, or if it is none, name it with --include"
    if any(matches(path, pattern) for path in task.ignored):
        return "matches only files that git ignores; name them one by one"
    if pattern in task.public:
        return "is not UTF-8 text"
    return "matches no file that can be edited"
