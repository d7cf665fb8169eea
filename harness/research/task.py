"""A task, read once into memory: which files are editable, which hidden, and which way is up."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from wcmatch import glob

from harness.config import parse_toml, read_text, validate
from harness.errors import ConfigError
from harness.files import File
from harness.paths import EXAMPLE_TASK, existing_task, format_of
from harness.research.blocks import marker_fault
from harness.research.foreign.readers import READERS, Origin, without_keys
from harness.research.task_file import TaskFile

MAX_TASK_FILES = 10_000
MAX_TASK_BYTES = 200_000_000
MAX_TASK_DEPTH = 100
MAX_PROGRAM_BYTES = 10_000_000
_LEFT_OUT = (".git", ".venv", "__pycache__", ".DS_Store", ".env", ".env.*", ".envrc", ".*_cache")
_FLAGS = glob.GLOBSTAR | glob.DOTGLOB

Program = Mapping[str, File]
"""The editable files."""


def fingerprint(files: Mapping[str, File], also: str = "") -> str:
    whole = sha256(also.encode())
    for path, file in sorted(files.items()):
        whole.update(os.fsencode(path) + sha256(file.content).digest())
    return whole.hexdigest()[:32]


def _matches(path: str, pattern: str) -> bool:
    literally = pattern in (".", path) or path.startswith(f"{pattern}/")
    return literally or glob.globmatch(path, [pattern, f"{pattern}/**"], flags=_FLAGS)


def _hides(path: str, pattern: str) -> bool:
    """`*.key` hides at every depth, since hiding too little is the mistake that nobody sees."""
    anywhere = glob.is_magic(pattern) and "/" not in pattern
    return _matches(path, f"**/{pattern}" if anywhere else pattern)


@dataclass(frozen=True)
class Task:
    folder: Path
    settings: TaskFile
    public: Mapping[str, File]
    hidden: Mapping[str, File]
    origin: Origin | None = None
    """Set if it was made for another tool."""

    @property
    def private(self) -> list[Path]:
        """What no sandbox may read. The example has no secret, and lies among the installed packages.

        To leave it out of those would take a mount for each of the others, and two seconds for a step.
        """
        return [] if self.folder == EXAMPLE_TASK and not self.hidden else [self.folder]

    def may_edit(self, path: str) -> bool:
        settings = self.settings
        protected = path in ("task.toml", *settings.trusted_scripts) or path.startswith("agents/")
        if protected or path in self.hidden or any(_hides(path, pattern) for pattern in settings.hidden):
            return False
        if path in self.public and self.public[path].text is None:
            return False
        return any(_matches(path, pattern) for pattern in settings.editable)

    def program_in(self, files: Mapping[str, File]) -> Program:
        return {path: file for path, file in files.items() if self.may_edit(path)}

    def beats(self, score: float, other: float) -> bool:
        return score < other if self.settings.direction == "minimize" else score > other

    def gain(self, score: float, other: float) -> float:
        return other - score if self.settings.direction == "minimize" else score - other

    def digest(self, program: Program) -> str:
        return fingerprint(program, self.scorer)

    @cached_property
    def scorer(self) -> str:
        """A fingerprint of all that a score depends on, other than the program."""
        fixed = {
            path: file
            for path, file in {**self.public, **self.hidden}.items()
            if not (self.may_edit(path) or path == "task.toml" or path.startswith("agents/"))
        }
        # Without defaults, so that a new key in a later release changes no fingerprint.
        settings = self.settings.model_dump_json(
            exclude={"goal", "costly", "resources"}, exclude_defaults=True
        )
        return fingerprint(fixed, settings)[:16]

    def lineage(self, book: str) -> str:
        """Runs build on each other until the user changes the program themselves."""
        start = sorted((path, file.text) for path, file in self.program_in(self.public).items())
        return sha256(ascii((book, str(self.folder), start)).encode()).hexdigest()[:16]


def load_task(given: Path, ledger: Path) -> Task:
    folder = existing_task(given)
    source, origin = folder / "task.toml", None
    if folder == ledger:
        raise ConfigError(f"{folder}: the ledger cannot be the task's own folder")
    if (tool := str(format_of(folder))) in READERS:
        written, origin = READERS[tool](folder)
        settings = validate(TaskFile, written, source := origin.source)
    else:
        settings = validate(TaskFile, parse_toml(read_text(source), source), source)
    files = _read_folder(folder, [ledger, *(folder / name for name in (origin.products if origin else ()))])
    files = {path: without_keys(path, file) if origin else file for path, file in files.items()}
    secret: set[Path] = set()
    for pattern in settings.hidden:
        if not (found := {(folder / path).resolve() for path in files if _hides(path, pattern)}):
            raise ConfigError(f"{source}: hidden: {pattern!r} matches no file, so it would hide nothing")
        secret |= found
    # By real path, so that a link to a hidden file is hidden too.
    hidden = {path: file for path, file in files.items() if (folder / path).resolve() in secret}
    task = Task(folder, settings, {path: files[path] for path in files if path not in hidden}, hidden, origin)
    _check_editable(task, source)
    return task


def _check_editable(task: Task, source: Path) -> None:
    program = task.program_in(task.public)
    for pattern in task.settings.editable:
        if any(_matches(path, pattern) for path in program) or (program and glob.is_magic(pattern)):
            continue
        if pattern in task.settings.trusted_scripts:
            cause = "is named by a trusted step, which runs on the original files and reads $HARNESS_OUT"
        elif any(_matches(path, pattern) for path in task.hidden):
            cause = "is hidden"
        else:
            cause = "is not UTF-8 text" if pattern in task.public else "matches no file that can be edited"
        raise ConfigError(f"{source}: editable: {pattern!r} {cause}")
    for path, file in program.items():
        if fault := marker_fault(file):
            raise ConfigError(f"{task.folder / path}: {fault}")
    if sum(len(file.content) for file in program.values()) > MAX_PROGRAM_BYTES:
        raise ConfigError(
            f"{source}: editable: these files are over the limit of {MAX_PROGRAM_BYTES:,} bytes"
        )


def _read_folder(folder: Path, left_out: Sequence[Path]) -> dict[str, File]:
    files: dict[str, File] = {}
    size = 0
    try:
        for path in _paths_under(folder, left_out):
            size += path.stat().st_size
            if size > MAX_TASK_BYTES or len(files) >= MAX_TASK_FILES:
                raise ConfigError(
                    f"{folder}: over the limit of {MAX_TASK_FILES:,} files or {MAX_TASK_BYTES:,} bytes; "
                    "keep large data outside the task and list it under [sandbox] read"
                )
            files[path.relative_to(folder).as_posix()] = File(path.read_bytes(), os.access(path, os.X_OK))
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from error
    return files


def _paths_under(folder: Path, left_out: Sequence[Path], above: Sequence[Path] = ()) -> Iterator[Path]:
    real = folder.resolve()
    if real in above or (above and (folder / "pyvenv.cfg").exists()):
        return
    if len(above) > MAX_TASK_DEPTH:
        raise ConfigError(f"{above[0]}: its folders are nested over the limit of {MAX_TASK_DEPTH} deep")
    for path in sorted(folder.iterdir()):
        if glob.globmatch(path.name, _LEFT_OUT, flags=_FLAGS) or path.resolve() in left_out:
            continue
        if path.is_dir():
            yield from _paths_under(path, left_out, [*above, real])
        elif path.is_file():
            yield path
