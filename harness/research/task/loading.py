"""Reading a task's folder into a `Task`, and refusing a task that cannot be run."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wcmatch import glob

from harness.config import parse_toml, read_text, validate
from harness.errors import ConfigError
from harness.files import Files
from harness.ledger.outputs import OUTPUT_FOLDER
from harness.paths import existing_task, task_folder
from harness.research.task.checkout import GitIndex, read_checkout, read_index
from harness.research.task.chosen_python import chosen_python
from harness.research.task.commands import named_files, refuse_absolute_paths
from harness.research.task.definition import Task, matches_hidden_pattern
from harness.research.task.edit_guard import EditGuard
from harness.research.task.file import TaskFile, TaskOptions
from harness.research.task.flags import with_flags
from harness.research.task.folder import TASK_LIMIT, read_task_folder
from harness.research.task.importers.api_keys import redact_config_file
from harness.research.task.importers.base import Origin
from harness.research.task.importers.registry import import_task
from harness.research.task.interpreter import find_python, installed_modules
from harness.research.task.output_rules import check_output_task
from harness.research.task.program_check import check_program
from harness.research.task.repository import REPOSITORY_TASK_LIMIT, DataInPlace, read_repository_task
from harness.workspace.listing import FolderListing, list_folder
from harness.workspace.patterns import matches
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.snapshot import Snapshot


def load_task(
    given: Path, ledger: Path, options: TaskOptions | None = None, ignored: Collection[str] | None = None
) -> Task:
    """Read and check the task at `given`, which is a folder or its task.toml.

    `ignored`, if passed, lists the files to treat as ignored, in place of git's own rules.
    """
    options = options or TaskOptions()
    folder = folder_to_load(given, options)
    if folder == ledger:
        raise ConfigError(f"{folder}: the ledger cannot be the task's own folder")
    settings, origin, source = _read_settings(folder, options)
    index = read_index(folder) if ignored is None else None

    listing = _list_files(folder, settings, origin=origin, ledger=ledger, ignored=ignored)
    untracked = _untracked_files(listing, index)
    _unignore_editable_files(listing, settings)
    secrets = SecretFilter(include=[*settings.include, *_answer_key_patterns(listing, settings)])
    if settings.bench:
        snapshot, data = read_repository_task(listing, secrets, own_links=untracked, ledger=ledger)
    else:
        snapshot = read_task_folder(listing, secrets, redact_config_file if origin else None)
        data = DataInPlace()

    hidden = _find_hidden_files(snapshot, listing, settings, source)
    task = Task(
        folder=folder,
        settings=settings,
        public={path: file for path, file in snapshot.files.items() if path not in hidden},
        hidden=hidden,
        ignored={path: file for path, file in snapshot.ignored.items() if path not in hidden},
        in_place=data.in_place,
        build_folders=data.build_folders,
        masked=data.masked,
        data_stamp=data.stamp,
        packages=_own_packages(listing) if settings.bench else [],
        left_out=snapshot.left_out,
        options=options,
        checkout=read_checkout(folder, untracked & snapshot.files.keys()) if index else None,
        origin=origin,
        chosen_python=chosen_python(),
    )
    if settings.bench or settings.test:
        refuse_absolute_paths(settings, folder, task.packages)
        task = _add_guard(task, listing, untracked)
    if task.keeps_output:
        check_output_task(task, source)
    check_program(task, source)
    return task


def folder_to_load(given: Path, options: TaskOptions) -> Path:
    """The absolute folder of a task. With --bench, any folder is one."""
    if not options.bench:
        return existing_task(given)
    folder = task_folder(given)
    if not folder.is_dir():
        raise ConfigError(f"{folder}: not a folder; name the repository, as in harness run . --bench ...")
    return folder


def _read_settings(folder: Path, options: TaskOptions) -> tuple[TaskFile, Origin | None, Path]:
    """Return the settings with the flags laid over them, and the path for error messages to name."""
    origin = None
    source = folder / "task.toml"
    if not options.bench and (imported := import_task(folder)):
        origin = imported.origin
        source = origin.source
        table = imported.settings.model_dump(exclude_defaults=True)
    elif source.exists():
        table = parse_toml(read_text(source), source)
    else:
        source = folder
        table = {}
    return validate(TaskFile, with_flags(table, options), source), origin, source


def _list_files(
    folder: Path, settings: TaskFile, *, origin: Origin | None, ledger: Path, ignored: Collection[str] | None
) -> FolderListing:
    """List the folder, without the ledger and the output of another tool's runs."""
    if settings.bench:
        return list_folder(folder, REPOSITORY_TASK_LIMIT, [ledger], ignored=ignored)
    run_outputs = [(folder / path).resolve() for path in origin.run_outputs] if origin else []
    return list_folder(folder, TASK_LIMIT, [ledger, *run_outputs], follow_links=True, ignored=ignored)


def _untracked_files(listing: FolderListing, index: GitIndex | None) -> frozenset[str]:
    """The files that git neither tracks nor ignores. Where git tracks nothing, none is set apart."""
    if not index:
        return frozenset()
    in_submodules = tuple(f"{submodule}/" for submodule in index.submodules)
    return frozenset(
        path for path in listing.files.keys() - index.files if not path.startswith(in_submodules)
    )


def _own_packages(listing: FolderListing) -> list[str]:
    """The repository's installed packages, less those inside an ignored folder, such as tox's."""
    in_ignored_folders = tuple(f"{part}/" for part in listing.ignored)
    return [name for name in listing.packages if not name.startswith(in_ignored_folders)]


def _add_guard(task: Task, listing: FolderListing, untracked: frozenset[str]) -> Task:
    """Return the task with its rule for edits, and with the default for `editable` if it has none."""
    settings = task.settings
    modules: frozenset[str] = frozenset()
    with suppress(ConfigError):  # with a cluster, this machine may lack the task's Python
        modules = installed_modules(find_python(task.folder, settings, task.packages, task.chosen_python))
    guard = EditGuard(
        patterns=settings.editable,
        existing=frozenset(task.files),
        untracked=untracked.union(task.ignored, task.hidden),
        named=named_files(settings, task.files),
        submodules=list(filter(None, listing.repositories)),
        installed_modules=modules,
    )
    editable = settings.editable or guard.default_patterns()
    return replace(task, guard=guard, settings=settings.model_copy(update={"editable": editable}))


def _unignore_editable_files(listing: FolderListing, settings: TaskFile) -> None:
    """Treat the files that `editable` names explicitly as part of the program, even if git ignores them."""
    for ignored_path, sizes in listing.ignored.items():
        patterns = [
            pattern
            for pattern in settings.editable
            if pattern == ignored_path or pattern.startswith(f"{ignored_path}/")
        ]
        if settings.answer == "output":  # which `harness apply` may have written
            patterns.append(OUTPUT_FOLDER)
        for path in list(sizes) if patterns else ():
            if any(matches(path, pattern) for pattern in patterns):
                listing.files[path] = sizes.pop(path)


def _answer_key_patterns(listing: FolderListing, settings: TaskFile) -> list[str]:
    """Return a pattern for each hidden `.key` file: an answer key for the scorer, and not a secret key."""
    return [
        glob.escape(path)
        for path in (*listing.files, *listing.ignored_files)
        if path.endswith(".key") and any(matches_hidden_pattern(path, pattern) for pattern in settings.hidden)
    ]


def _find_hidden_files(snapshot: Snapshot, listing: FolderListing, settings: TaskFile, source: Path) -> Files:
    """Select the files that `hidden` names. Real paths are compared, so a link to one is hidden too."""
    if not settings.hidden:
        return {}
    folder = snapshot.folder
    files = snapshot.files | snapshot.ignored
    paths = [*listing.files, *listing.ignored_files]
    real_paths: set[str] = set()
    for pattern in settings.hidden:
        matching = [path for path in paths if matches_hidden_pattern(path, pattern)]
        if not matching:
            raise ConfigError(f"{source}: hidden: {pattern!r} matches no file, so it would hide nothing")
        real_paths.update(_real_path(folder, path) for path in matching)
    # Where links stay links, one that is hidden may lead to a whole folder.
    in_folders = tuple(f"{path}/" for path in real_paths if os.path.isdir(path))
    return {
        path: file
        for path, file in files.items()
        if (real_path := _real_path(folder, path)) in real_paths or real_path.startswith(in_folders)
    }


def _real_path(folder: Path, path: str) -> str:
    return os.path.realpath(f"{folder}/{path}")
