"""A task held in memory: its settings, its files, and who may see or edit each file."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from wcmatch import glob

from harness.files import File, Files
from harness.ledger.run_settings import Checkout
from harness.paths import EXAMPLE_TASK
from harness.research.task.file import TaskFile, TaskOptions
from harness.research.task.importers.base import Origin
from harness.workspace.patterns import matches
from harness.workspace.secret_files import has_secret_name

MAX_PROGRAM_BYTES = 10_000_000
IGNORED_LIST_SUFFIX = ".ignored"
"""Ends the name of the file, beside a run's copy of a task, that lists the files which git ignored."""

_SETTINGS_OUTSIDE_SCORER_HASH = {"goal", "costly", "resources", "include", "confirm_seconds"}
_FINGERPRINT_LENGTH = 32
_SCORER_HASH_LENGTH = 16

Program = Mapping[str, File]
"""One version of a task's editable files, by path."""


def fingerprint(files: Mapping[str, File], also: str = "") -> str:
    """Hash the paths and contents of `files`, together with the text `also`."""
    combined = sha256(also.encode())
    for path, file in sorted(files.items()):
        combined.update(os.fsencode(path) + sha256(file.content).digest())
    return combined.hexdigest()[:_FINGERPRINT_LENGTH]


def matches_hidden_pattern(path: str, pattern: str) -> bool:
    """Whether a pattern of the `hidden` setting covers this path.

    A glob with no slash, such as `*.key`, matches at every depth, since nobody notices when too little is
    hidden.
    """
    if glob.is_magic(pattern) and "/" not in pattern:
        return matches(path, f"**/{pattern}")
    return matches(path, pattern)


@dataclass(frozen=True, kw_only=True)
class Task:
    """A program to improve, with the files and commands that score it.

    The trusted steps are `inputs`, `stages`, `score` and `costly`. They run on the task's original files,
    whereas `build` runs a candidate's code.
    """

    folder: Path
    settings: TaskFile
    public: Files
    """The files that roles, steps and exports get."""
    hidden: Files
    """The files that only the trusted steps get."""
    ignored: Files = field(default_factory=dict)
    """The files that git ignores. Every step gets them, and no role or export does."""
    in_place: Mapping[str, Path] = field(default_factory=dict)
    """The real path of each file or folder of data that is too large to hold, by its name in the task.

    Steps read it where it is. No role or export gets it.
    """
    build_folders: Mapping[str, Path] = field(default_factory=dict)
    """Likewise, the ignored folders that a build writes to, such as `target`. The real ones never change."""
    masked: Sequence[str] = ()
    """The names of the secret files inside `in_place` and `build_folders`, which no step may see."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The paths of the secret files, which nobody gets, each with the reason."""
    options: TaskOptions = field(default_factory=TaskOptions)
    checkout: Checkout | None = None
    """Set if the task's folder is in a git repository that has a commit."""
    origin: Origin | None = None
    """Set if the task was written for another tool."""

    @property
    def private(self) -> list[Path]:
        """The folders that no sandbox may read.

        The shipped example is exempt. It has no secret and lies among the installed packages, so excluding
        it would take a mount for each of the other packages, and two seconds for each step.
        """
        if self.folder == EXAMPLE_TASK and not self.hidden:
            return []
        return [self.folder]

    @property
    def files(self) -> Files:
        """All of the task's files, as the trusted steps find them."""
        return {**self.public, **self.ignored, **self.hidden}

    @cached_property
    def program(self) -> Program:
        """The editable files as the user wrote them."""
        return self.program_in(self.public)

    @property
    def has_hidden_inputs(self) -> bool:
        """Whether the build's inputs may come from files that no role sees."""
        return bool(self.settings.inputs and (self.hidden or self.ignored or self.settings.sandbox.read))

    @property
    def self_reported(self) -> bool:
        """Whether the score comes from a process that the candidate runs in."""
        return bool(self.origin or (self.settings.bench and self.settings.bench.metric))

    def may_edit(self, path: str) -> bool:
        """Whether a candidate may change the file at `path`, or create it."""
        if _configures_harness(path) or path in self.settings.trusted_scripts or self._is_hidden(path):
            return False
        if path in self.public:
            if self.public[path].text is None:
                return False
        elif path in self.ignored or path in self.left_out or has_secret_name(path):
            return False
        return any(matches(path, pattern) for pattern in self.settings.editable)

    def program_in(self, files: Mapping[str, File]) -> Program:
        """Select the editable files among `files`."""
        return {path: file for path, file in files.items() if self.may_edit(path)}

    def beats(self, score: float, other: float) -> bool:
        """Whether `score` is strictly better than `other`."""
        return score < other if self.settings.direction == "minimize" else score > other

    def gain(self, score: float, other: float) -> float:
        """How much better `score` is than `other`. Negative if it is worse."""
        return other - score if self.settings.direction == "minimize" else score - other

    def digest(self, program: Program) -> str:
        """Hash a program together with the scorer, so that equal digests mean the same evaluation."""
        return fingerprint(program, self.scorer)

    @cached_property
    def scorer(self) -> str:
        """A hash of everything that a score depends on, other than the program. The ledger stores it."""
        fixed_files = {
            path: file
            for path, file in self.files.items()
            if not (self.may_edit(path) or _configures_harness(path))
        }
        # Defaults are excluded, so that a new key in a later release changes no hash.
        settings = self.settings.model_dump_json(exclude=_SETTINGS_OUTSIDE_SCORER_HASH, exclude_defaults=True)
        return fingerprint(fixed_files, settings)[:_SCORER_HASH_LENGTH]

    def as_copy(self, name: str) -> dict[str, File]:
        """Return the files of a copy in the folder `name`, which `load_copy` reads back as this task."""
        copy = {f"{name}/{path}": file for path, file in self.files.items()}
        copy[name + IGNORED_LIST_SUFFIX] = File(json.dumps(list(self.ignored)).encode())
        return copy

    def _is_hidden(self, path: str) -> bool:
        if path in self.hidden:
            return True
        return any(matches_hidden_pattern(path, pattern) for pattern in self.settings.hidden)


def _configures_harness(path: str) -> bool:
    """Whether the file is task.toml, or one of the task's own role contracts."""
    return path == "task.toml" or path.startswith("agents/")
