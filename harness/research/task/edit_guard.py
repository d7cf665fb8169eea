"""Keeping candidates away from the files that check them, in a task with `[bench]` or `[test]`."""

import posixpath
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import PurePosixPath

from wcmatch import glob

from harness.research.task.file_kinds import describe_check_file, is_source
from harness.workspace.patterns import matches

_PYTHON_MODULE_SUFFIXES = (".py", ".pyc", ".pyx", ".so")


@dataclass(frozen=True, kw_only=True)
class EditGuard:
    """The rule for which of a repository's files stay as the user wrote them.

    A folder or a glob never selects tests, benchmarks, build settings or the files that the commands name.
    The user can still make any of those editable, by naming it in full.
    """

    patterns: Sequence[str]
    """The user's `editable`. Empty for the default, which is the tracked source."""
    existing: frozenset[str]
    untracked: frozenset[str]
    named: frozenset[str]
    """The files that the commands name."""
    submodules: Sequence[str]
    installed_modules: frozenset[str]
    """The names of the Python modules that are installed for the task."""

    def why_fixed(self, path: str) -> str | None:
        """The reason that a candidate may not change or create this file, worded to follow its name."""
        if any(path.startswith(f"{submodule}/") for submodule in self.submodules):
            return "is in a submodule, which is another repository"
        if not path.isprintable():  # no edit could name it, and a run's archive may not hold it
            return "has a name that is not printable UTF-8"
        if path in self.patterns:
            return None
        if path in self.named:
            return "is named by a command"
        if role := describe_check_file(self._below_chosen_folder(path)):
            return f"is {role}"
        if not self.patterns and not is_source(path):
            return "is not source code"
        if not self.patterns and path in self.untracked:
            return "is not tracked by git"
        return None if path in self.existing else self._why_not_new(path)

    def default_patterns(self) -> list[str]:
        """Describe the default in a few patterns, which cover every file that it selects."""
        by_top: dict[str, list[str]] = {}
        for folder, names in self._editable_by_folder.items():
            if folder:
                by_top.setdefault(folder.partition("/")[0], []).append(folder)
            else:
                by_top.update({pattern: [pattern] for pattern in map(_suffix_pattern, names)})
        return sorted(posixpath.commonpath(folders) for folders in by_top.values())

    def _below_chosen_folder(self, path: str) -> str:
        """The part of a path that a pattern leaves open. Whoever names `django/test` means that folder."""
        starts = (_plain_start(pattern) for pattern in self.patterns if matches(path, pattern))
        return min((path.removeprefix(start) for start in starts), key=len, default=path)

    def _why_not_new(self, path: str) -> str | None:
        home = posixpath.dirname(path)
        while home.strip("/") and home not in self._folders:
            home = posixpath.dirname(home)
        if not self.patterns and (home not in self._editable_by_folder or (home == "" and "/" in path)):
            return "is not beside an editable file"
        if path.endswith(_PYTHON_MODULE_SUFFIXES) and self._would_shadow_module(home, path):
            return "would be imported in place of another module"
        return None

    def _would_shadow_module(self, folder: str, path: str) -> bool:
        """Whether a new Python file takes a module's name. `folder` is the nearest that exists above it."""
        module = path.removeprefix(folder).lstrip("/").split("/")[0].split(".")[0]
        if module == "__init__":  # this makes a module of the folder itself
            folder, module = posixpath.split(folder)
        sibling = posixpath.join(folder, f"{module}.py")
        if sibling in self.existing and self.why_fixed(sibling):
            return True
        is_in_package = posixpath.join(folder, "__init__.py") in self.existing and folder != ""
        return not is_in_package and (module in sys.stdlib_module_names or module in self.installed_modules)

    @cached_property
    def _editable_by_folder(self) -> dict[str, list[str]]:
        folders: dict[str, list[str]] = {}
        for path in self.existing:
            if is_source(path) and not self.why_fixed(path):
                folder, name = posixpath.split(path)
                folders.setdefault(folder, []).append(name)
        return folders

    @cached_property
    def _folders(self) -> Collection[str]:
        direct = set(map(posixpath.dirname, self.existing))
        return {*direct, *(str(parent) for folder in direct for parent in PurePosixPath(folder).parents)}


def _plain_start(pattern: str) -> str:
    """The folders with which a pattern starts, before any wildcard, each followed by a slash."""
    parts = takewhile(lambda part: not glob.is_magic(part), PurePosixPath(pattern).parts)
    return "".join(f"{part}/" for part in parts)


def _suffix_pattern(name: str) -> str:
    return f"*{posixpath.splitext(name)[1]}"
