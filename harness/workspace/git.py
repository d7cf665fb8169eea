"""Running git in the user's folders, and asking it what they ignore."""

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.errors import ConfigError
from harness.text import clean_text, one_line

# With these, a query does not write the index, and no command starts a repository's file monitor or hooks.
_GIT_COMMAND = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")
_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


@dataclass(frozen=True)
class Git:
    """The git command, run in one folder."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    """What to add to its environment."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """Config values that override the user's."""

    def output(self, *arguments: str, check: bool = True, stdin: bytes = b"") -> bytes:
        """Run git and return its stdout. With `check`, a failure raises ConfigError."""
        overrides = [word for name, value in self.settings.items() for word in ("-c", f"{name}={value}")]
        try:
            process = subprocess.run(
                [*_GIT_COMMAND, *overrides, *arguments],
                cwd=self.folder,
                env={**os.environ, **self.variables},
                capture_output=True,
                input=stdin,
            )
        except OSError as error:
            raise ConfigError(f"git cannot be run in {self.folder}: {error.strerror}") from error
        if check and process.returncode != 0:
            reason = one_line(clean_text(process.stderr)) or "it found nothing"
            raise ConfigError(f"git {arguments[0]}, in {self.folder}: {reason}")
        return process.stdout

    def line(self, *arguments: str, check: bool = True, stdin: bytes = b"") -> str:
        """Run a git command that prints one line, and return that line."""
        return os.fsdecode(self.output(*arguments, check=check, stdin=stdin).rstrip(b"\n"))

    def names(self, *arguments: str) -> list[str]:
        """Run a git command that has `-z` among its arguments, and return the entries that it prints."""
        return [os.fsdecode(name) for name in self.output(*arguments).split(b"\0") if name]


def is_in_repository(folder: Path) -> bool:
    """Whether the folder, or one above it, has a `.git`."""
    return any(os.path.lexists(ancestor / ".git") for ancestor in (folder, *folder.parents))


def ignored_by_repository(folder: Path) -> set[str] | None:
    """The files and whole folders under `folder` that its repository ignores.

    Returns None if the folder is in no repository that git will read. It does so too if the folder is
    itself ignored, since then those rules say nothing about which of its files matter.
    """
    if not is_in_repository(folder):
        return None
    try:
        names = Git(folder).names(*_LIST_IGNORED)
    except ConfigError:
        return None
    if "./" in names:
        return None
    return {name.rstrip("/") for name in names}


def ignored_by_gitignore_files(folder: Path) -> set[str]:
    """The files and whole folders that the `.gitignore` files under `folder` name. It needs no repository."""
    with in_empty_repository(folder) as git:
        return {name.rstrip("/") for name in git.names(*_LIST_IGNORED)}


def is_ignored(top: Git, name: str) -> bool:
    """Whether git ignores a path from the folder of `top`. A nested repository has its own rules."""
    nested = (top.folder / parent for parent in Path(name).parents[:-1])
    git = next((Git(path) for path in nested if (path / ".git").exists()), top)
    path = (top.folder / name).relative_to(git.folder)
    return bool(git.output("check-ignore", "--", f"./{path}", check=False))


@contextmanager
def ignore_rule(folder: Path) -> Iterator[Callable[[str], bool]]:
    """Give a test of whether git ignores a new file, by its path from `folder`. It needs no repository."""
    with in_empty_repository(folder) as without_repository:
        top = without_repository if ignored_by_repository(folder) is None else Git(folder)
        yield cache(partial(is_ignored, top))


@contextmanager
def in_empty_repository(folder: Path) -> Iterator[Git]:
    """Give a git that takes `folder` as the working tree of a new, temporary repository."""
    with TemporaryDirectory() as repository:
        Git(Path(repository), {"GIT_DIR": repository}).output("init", "--quiet", "--bare", "--template=")
        yield Git(folder, {"GIT_DIR": repository, "GIT_WORK_TREE": "."})
