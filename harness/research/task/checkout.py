"""Asking git which of a task's files it tracks, and which commit they stand on. Nothing is written."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger.run_settings import Checkout
from harness.workspace.git import Git, is_in_repository

_SUBMODULE_MODE = "160000"
_STATUS_WIDTH = 3  # two letters and a space come before each path


@dataclass(frozen=True)
class GitIndex:
    """What git tracks in a task's folder."""

    files: frozenset[str]
    submodules: list[str]


def read_index(folder: Path) -> GitIndex | None:
    """Return None if the folder is in no repository that git will read, or has no tracked file."""
    if not is_in_repository(folder):
        return None
    try:
        entries = [entry.partition("\t") for entry in Git(folder).names("ls-files", "-z", "--stage")]
    except ConfigError:
        return None
    files = frozenset(path for _, _, path in entries)
    submodules = [path for details, _, path in entries if details.startswith(_SUBMODULE_MODE)]
    return GitIndex(files, submodules) if files else None


def git_refusal(folder: Path) -> str | None:
    """Why git will not read the folder's repository, as when another user owns it. None if it will."""
    try:
        if is_in_repository(folder):
            Git(folder).line("rev-parse", "--git-dir")
    except ConfigError as error:
        return str(error)
    return None


def read_checkout(folder: Path, untracked: Collection[str]) -> Checkout | None:
    """Find the commit of a folder that git tracks, and what differs from it. None if there is no commit."""
    git = Git(folder)
    commit = git.line("rev-parse", "--verify", "--quiet", "HEAD", check=False)
    if not commit:
        return None
    prefix = git.line("rev-parse", "--show-prefix")
    entries = git.names("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--", ".")
    changed = {entry[_STATUS_WIDTH:].removeprefix(prefix) for entry in entries}
    return Checkout(commit=commit, prefix=prefix, uncommitted=sorted({*changed, *untracked}))
