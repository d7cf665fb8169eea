"""A task held in memory: its settings, its files, and who may see or edit each file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from wcmatch import glob

from harness.files import File, Files
from harness.ledger.outputs import is_in_output_folder, is_stored_output, output_folder_of
from harness.ledger.run_settings import Checkout
from harness.paths import EXAMPLE_TASK
from harness.research.task.edit_guard import EditGuard
from harness.research.task.file import TaskFile, TaskOptions
from harness.research.task.importers.base import Origin
from harness.workspace.patterns import matches
from harness.workspace.secret_files import has_secret_name

_MAX_PROGRAM_BYTES = 10_000_000
_MAX_REPOSITORY_PROGRAM_BYTES = 200_000_000

_SETTINGS_OUTSIDE_SCORER_HASH = {
    "goal",
    "costly",
    "resources",
    "include",
    "confirm_seconds",
    "target",
    "min_gain",
    "rebuild",
}
_FINGERPRINT_LENGTH = 32
_SCORER_HASH_LENGTH = 16

Program = Mapping[str, File]
"""One version of a task's editable files, by path, with its output if that is the answer."""


def fingerprint(files: Mapping[str, File], also: str = "") -> str:
    """Hash the paths and contents of `files`, together with the text `also`."""
    combined = sha256(also.encode())
    for path, file in sorted(files.items()):
        combined.update(os.fsencode(path) + file.sha256)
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
    data_stamp: str = ""
    """A hash of the names, sizes and dates of the files in `in_place`, which stands for their content."""
    packages: Sequence[str] = ()
    """The names of a repository's own virtual environments and `node_modules`."""
    guard: EditGuard | None = None
    """Set if the task has `[bench]` or `[test]`. It keeps `editable` off the files that check a candidate."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The paths of the secret files, which nobody gets, each with the reason."""
    options: TaskOptions = field(default_factory=TaskOptions)
    checkout: Checkout | None = None
    """Set if the task's folder is in a git repository that has a commit."""
    origin: Origin | None = None
    """Set if the task was written for another tool."""
    chosen_python: str | None = None
    """The Python that the user chose outside the settings, which those may overrule."""

    @property
    def private(self) -> list[Path]:
        """The folders that no sandbox may read.

        The shipped example is exempt. It has no secret and lies among the installed packages, so excluding
        it would take a mount for each of the other packages, and two seconds for each step.
        """
        if self.folder == EXAMPLE_TASK and not self.hidden:
            return []
        return [self.folder]

    @cached_property
    def files(self) -> Files:
        """All of the task's files, as the trusted steps find them."""
        return {**self.public, **self.ignored, **self.hidden}

    @cached_property
    def program(self) -> Program:
        """The editable files as the user wrote them."""
        return self.program_in(self.public)

    @property
    def keeps_output(self) -> bool:
        """Whether what the build writes is the result, and so is stored. `ledger/outputs.py` says where."""
        return self.settings.answer == "output"

    @cached_property
    def own_output(self) -> Files:
        """The output that the user begins from, in the task's `output/`. Empty if there is none."""
        return output_folder_of(self.public) if self.keeps_output else {}

    @property
    def has_own_contracts(self) -> bool:
        """Whether the folder's `agents` is for role contracts. A repository may have its own use for it."""
        return not self.settings.bench

    @property
    def max_program_bytes(self) -> int:
        return _MAX_REPOSITORY_PROGRAM_BYTES if self.settings.bench else _MAX_PROGRAM_BYTES

    @property
    def has_hidden_inputs(self) -> bool:
        """Whether the build's inputs may come from files that no role sees."""
        if self.settings.bench:
            return bool(self.settings.hidden)
        return bool(self.settings.inputs and (self.hidden or self.ignored or self.settings.sandbox.read))

    @property
    def self_reported(self) -> bool:
        """Whether the score comes from a process that the candidate runs in."""
        return bool(self.origin or (self.settings.bench and self.settings.bench.metric))

    @property
    def is_scored_by_time(self) -> bool:
        """Whether the score is the seconds that the benchmark takes."""
        return bool(self.settings.bench and not self.settings.bench.metric)

    def may_edit(self, path: str) -> bool:
        """Whether a candidate may change the file at `path`, or create it."""
        return path in self._editable_paths if path in self.public else self._may_create(path)

    def is_part_of_program(self, path: str) -> bool:
        """Whether a file in a candidate's commit is its own: an editable file, or its output."""
        return self.keeps_output if is_stored_output(path) else self.may_edit(path)

    def is_output(self, path: str) -> bool:
        """Whether only a build may write at this path."""
        return is_stored_output(path) or (self.keeps_output and is_in_output_folder(path))

    def program_in(self, files: Mapping[str, File]) -> Program:
        """Select the editable files among `files`."""
        return {path: file for path, file in files.items() if self.may_edit(path)}

    def changed_files(self, program: Program) -> Files:
        """The files of a program that differ from the user's own."""
        own = self.public.get
        return {name: file for name, file in program.items() if file is not own(name) and file != own(name)}

    def beats(self, score: float, other: float) -> bool:
        """Whether `score` is strictly better than `other`."""
        return score < other if self.settings.direction == "minimize" else score > other

    def gain(self, score: float, other: float) -> float:
        """How much better `score` is than `other`. Negative if it is worse."""
        return other - score if self.settings.direction == "minimize" else score - other

    def gap_to_target(self, score: float) -> float | None:
        """How far `score` is short of the target: 0 if it meets it, and None if there is no target."""
        target = self.settings.target
        return None if target is None else max(0.0, self.gain(target, score))

    def meets_target(self, score: float) -> bool:
        return self.gap_to_target(score) == 0

    def is_worth_judging(self, score: float, other: float) -> bool:
        """Whether `score` beats `other` by `min_gain`, or beats it and meets the target.

        The share is of the size of `other`, whatever its sign. So any gain over 0 counts.
        """
        is_large = self.gain(score, other) >= self.settings.min_gain * abs(other)
        return self.beats(score, other) and (is_large or self.meets_target(score))

    def digest(self, program: Program) -> str:
        """Hash a program together with the scorer, so that equal digests mean the same evaluation."""
        return fingerprint(program, self.scorer)

    @cached_property
    def scorer(self) -> str:
        """A hash of everything that a score depends on, other than the program. The ledger stores it."""
        fixed_files = {
            path: file
            for path, file in self.files.items()
            if not (path in self._editable_paths or self._configures_harness(path) or self.is_output(path))
        }
        # Defaults are excluded, so that a new key in a later release changes no hash.
        # A repository's patterns may be derived from its files, and `fixed_files` shows what they select.
        excluded = _SETTINGS_OUTSIDE_SCORER_HASH | ({"editable"} if self.settings.bench else set())
        settings = self.settings.model_dump_json(exclude=excluded, exclude_defaults=True)
        return fingerprint(fixed_files, settings + self.data_stamp)[:_SCORER_HASH_LENGTH]

    @cached_property
    def _editable_paths(self) -> frozenset[str]:
        trusted_scripts = self.settings.trusted_scripts
        return frozenset(
            path
            for path, file in self.public.items()
            if path not in trusted_scripts and self._is_selected(path) and file.text is not None
        )

    def _may_create(self, path: str) -> bool:
        if path in self.ignored or path in self.left_out or path in self.settings.trusted_scripts:
            return False
        if any(
            f"{path}/".startswith(f"{name}/")
            for name in (*self.in_place, *self.build_folders, *self.packages)
        ):
            return False
        return not has_secret_name(path) and self._is_selected(path)

    def _is_selected(self, path: str) -> bool:
        """Whether the settings leave this path to candidates, whatever is there."""
        if not any(matches(path, pattern) for pattern in self.settings.editable):
            return False
        if self._configures_harness(path) or self._is_hidden(path) or self.is_output(path):
            return False
        return not (self.guard and self.guard.why_fixed(path))

    def _configures_harness(self, path: str) -> bool:
        """Whether the file is task.toml, or one of the task's own role contracts."""
        return path == "task.toml" or (self.has_own_contracts and path.startswith("agents/"))

    def _is_hidden(self, path: str) -> bool:
        if path in self.hidden:
            return True
        return any(matches_hidden_pattern(path, pattern) for pattern in self.settings.hidden)
