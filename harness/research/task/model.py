"""A task, read once into memory: which files are editable, which hidden, and which way is up."""

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from wcmatch import glob

from harness.config import parse_toml, read_text, validate
from harness.errors import ConfigError
from harness.files import File, Files
from harness.paths import EXAMPLE_TASK, existing_task, format_of
from harness.research.task.evolve_blocks import marker_fault
from harness.research.task.file import TaskFile, TaskOptions
from harness.research.task.importers.readers import READERS, Origin, without_keys
from harness.workspace.listing import Listing, SizeLimit, list_folder
from harness.workspace.secret_files import has_secret_name
from harness.workspace.snapshot import SecretFilter, matches, read_task_folder

TASK_LIMIT = SizeLimit(
    10_000, 200_000_000, "Keep large data outside the task, and name it with --read or under [sandbox] read"
)
MAX_PROGRAM_BYTES = 10_000_000
_NO_PART_OF_A_SCORE = {"goal", "costly", "resources", "include", "confirm_seconds"}

Program = Mapping[str, File]
"""The editable files."""


def fingerprint(files: Mapping[str, File], also: str = "") -> str:
    whole = sha256(also.encode())
    for path, file in sorted(files.items()):
        whole.update(os.fsencode(path) + sha256(file.content).digest())
    return whole.hexdigest()[:32]


def _hides(path: str, pattern: str) -> bool:
    """`*.key` hides at every depth, since hiding too little is the mistake that nobody sees."""
    anywhere = glob.is_magic(pattern) and "/" not in pattern
    return matches(path, f"**/{pattern}" if anywhere else pattern)


@dataclass(frozen=True)
class Task:
    folder: Path
    settings: TaskFile
    public: Files
    """The files that roles, steps and exports get."""
    hidden: Files
    """Those that only the trusted steps get."""
    ignored: Files = field(default_factory=dict)
    """Those that git ignores. Every step gets them, and no role or export does."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The secret files, which nobody gets, each with the reason."""
    options: TaskOptions = field(default_factory=TaskOptions)
    origin: Origin | None = None
    """Set if it was made for another tool."""

    @property
    def private(self) -> list[Path]:
        """What no sandbox may read. The example has no secret, and lies among the installed packages.

        To leave it out of those would take a mount for each of the others, and two seconds for a step.
        """
        return [] if self.folder == EXAMPLE_TASK and not self.hidden else [self.folder]

    @property
    def files(self) -> Files:
        """All of them, as the trusted steps find them."""
        return {**self.public, **self.ignored, **self.hidden}

    @cached_property
    def program(self) -> Program:
        """The user's own."""
        return self.program_in(self.public)

    @property
    def has_hidden_inputs(self) -> bool:
        """Whether what the build is given may come from files that no role sees."""
        return bool(self.settings.inputs and (self.hidden or self.ignored or self.settings.sandbox.read))

    def may_edit(self, path: str) -> bool:
        settings = self.settings
        protected = path in ("task.toml", *settings.trusted_scripts) or path.startswith("agents/")
        if protected or path in self.hidden or any(_hides(path, pattern) for pattern in settings.hidden):
            return False
        if path in self.public:
            if self.public[path].text is None:
                return False
        elif path in self.ignored or path in self.left_out or has_secret_name(path):
            return False
        return any(matches(path, pattern) for pattern in settings.editable)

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
            for path, file in self.files.items()
            if not (self.may_edit(path) or path == "task.toml" or path.startswith("agents/"))
        }
        # Without defaults, so that a new key in a later release changes no fingerprint.
        settings = self.settings.model_dump_json(exclude=_NO_PART_OF_A_SCORE, exclude_defaults=True)
        return fingerprint(fixed, settings)[:16]

    def as_copy(self, name: str) -> dict[str, File]:
        """The files of a copy in the folder `name`, from which `load_copy` makes this task again."""
        ignored = File(json.dumps(list(self.ignored)).encode())
        return {f"{name}/{path}": file for path, file in self.files.items()} | {f"{name}.ignored": ignored}


def load_task(
    given: Path, ledger: Path, options: TaskOptions | None = None, ignored: Collection[str] | None = None
) -> Task:
    """Read a task's folder. `ignored`, if given, takes the place of git's own rules."""
    folder = existing_task(given)
    options = options or TaskOptions()
    if folder == ledger:
        raise ConfigError(f"{folder}: the ledger cannot be the task's own folder")
    settings, origin = _read_settings(folder, options)
    source = origin.source if origin else folder / "task.toml"
    products = [(folder / name).resolve() for name in origin.products] if origin else []
    listing = list_folder(folder, TASK_LIMIT, [ledger, *products], follow_links=True, ignored=ignored)
    _keep_named_program(listing, settings)
    # An answer key is no secret key, and the scorer needs it.
    answer_keys = [
        glob.escape(path)
        for path in (*listing.files, *listing.ignored_files)
        if path.endswith(".key") and any(_hides(path, pattern) for pattern in settings.hidden)
    ]
    secrets = SecretFilter(include=[*settings.include, *answer_keys])
    snapshot = read_task_folder(
        listing, TASK_LIMIT, secrets, without_keys if origin else lambda _, file: file
    )
    files = snapshot.files | snapshot.ignored
    real_paths: set[Path] = set()
    for pattern in settings.hidden:
        if not (found := [path for path in (*files, *snapshot.left_out) if _hides(path, pattern)]):
            raise ConfigError(f"{source}: hidden: {pattern!r} matches no file, so it would hide nothing")
        real_paths.update((folder / path).resolve() for path in found)
    # By real path, so that a link to a hidden file is hidden too.
    hidden = {path: file for path, file in files.items() if (folder / path).resolve() in real_paths}
    task = Task(
        folder,
        settings,
        public={path: file for path, file in snapshot.files.items() if path not in hidden},
        hidden=hidden,
        ignored={path: file for path, file in snapshot.ignored.items() if path not in hidden},
        left_out=snapshot.left_out,
        options=options,
        origin=origin,
    )
    _check_editable(task, source)
    return task


def load_copy(folder: Path, ledger: Path, options: TaskOptions) -> Task:
    """Read a run's own copy of a task, with the files ignored that were ignored in the original."""
    listed = folder.with_name(f"{folder.name}.ignored")
    return load_task(folder, ledger, options, json.loads(listed.read_bytes()) if listed.exists() else None)


def files_of_copy(folder: Path) -> Files:
    """The files of a run's own copy, whether or not they still make a task that can be run."""
    listing = list_folder(folder, TASK_LIMIT, follow_links=True, ignored=())
    return read_task_folder(listing, TASK_LIMIT, SecretFilter(include=["."]), lambda _, file: file).files


def _read_settings(folder: Path, options: TaskOptions) -> tuple[TaskFile, Origin | None]:
    if (tool := str(format_of(folder))) in READERS:
        written, origin = READERS[tool](folder)
        settings = validate(TaskFile, written, origin.source)
    else:
        source = folder / "task.toml"
        origin = None
        settings = validate(TaskFile, parse_toml(read_text(source), source), source)
    added: dict[str, object] = {"include": [*settings.include, *options.include]}
    if options.read:
        added["sandbox"] = settings.sandbox.model_copy(
            update={"read": [*settings.sandbox.read, *options.read]}
        )
    return settings.model_copy(update=added), origin


def _keep_named_program(listing: Listing, settings: TaskFile) -> None:
    """What `editable` names outright is the program, whatever git makes of it."""
    for part, sizes in listing.ignored.items():
        named = [
            pattern for pattern in settings.editable if pattern == part or pattern.startswith(f"{part}/")
        ]
        for path in [path for path in sizes if any(matches(path, pattern) for pattern in named)]:
            listing.files[path] = sizes.pop(path)


def _check_editable(task: Task, source: Path) -> None:
    program = task.program
    for pattern in task.settings.editable:
        if any(matches(path, pattern) for path in program) or (program and glob.is_magic(pattern)):
            continue
        if pattern in task.settings.trusted_scripts:
            cause = "is named by a trusted step, which runs on the original files and reads $HARNESS_OUT"
        elif any(matches(path, pattern) for path in task.hidden):
            cause = "is hidden"
        elif pattern in task.left_out:
            cause = f"{task.left_out[pattern]}; take the secret out, or if it is none, name it with --include"
        elif any(matches(path, pattern) for path in task.ignored):
            cause = "matches only files that git ignores; name them one by one"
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
