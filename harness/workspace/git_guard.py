"""Guarding against `.git` folders where an agent works in the user's own folder.

A `.git` is a danger in two ways. Its history or config may hold a secret for the agent to read. And a hook
or a setting that the agent wrote there would later run outside the sandbox.
"""

import os
import re
from collections.abc import Collection
from pathlib import Path

from harness.workspace.git import Git
from harness.workspace.listing import FolderListing, walk_paths
from harness.workspace.secret_filter import SecretFilter

_LOGIN_IN_CONFIG = re.compile(rb"(?i)https?://[^/\s]+@|extraheader|password")
_LIST_PAST_FILES = ("log", "--all", "--max-count=5000", "--no-renames", "--name-only", "--format=", "-z")
_DISARMED_NAME = ".git-made-by-agent"


def git_entries(folder: Path) -> dict[int, Path]:
    """Each `.git` under `folder`, by its inode number, which stays the same if it is moved."""
    return {path.lstat().st_ino: path for path in walk_paths(folder) if path.name.lower() == ".git"}


def disarm_new_git_entries(folder: Path, before: dict[int, Path]) -> None:
    """Rename each `.git` that is not in `before`, since git would obey its hooks and settings."""
    for inode, path in git_entries(folder).items():
        if inode not in before:
            path.rename(path.with_name(f"{_DISARMED_NAME}-{inode}"))


def git_data_paths(repository: Path) -> list[Path]:
    """A repository's `.git`, and the folder to which that leads, as in a submodule or a linked worktree."""
    paths = [repository / ".git"]
    if common_folder := Git(repository).line("rev-parse", "--git-common-dir", check=False):
        paths.append(repository / common_folder)
    return paths


def find_secrets_in_git(
    listing: FolderListing, secret_files: Collection[str], secrets: SecretFilter
) -> dict[str, str]:
    """Find each `.git` that has tracked a secret file, and each git config that holds a login.

    `secret_files` are those that are in the folder now. Returns the reason for each path that it finds.
    """
    reasons = {}
    for repository in listing.repositories:
        git_entry = os.path.join(repository, ".git")
        for tracked_name in _files_ever_tracked(listing.folder / repository):
            name = os.path.join(repository, tracked_name)
            is_deleted = name not in listing.files
            if name in secret_files or (is_deleted and secrets.reason(name, b"")):
                reasons[git_entry] = f"has {name} in its history"
        if _holds_login(listing.folder / git_entry / "config"):
            reasons[f"{git_entry}/config"] = "holds a login"
    return reasons


def _files_ever_tracked(repository: Path) -> set[str]:
    """The files that are in the index, or that a recent commit touched."""
    git = Git(repository)
    output = git.output("ls-files", "-z", check=False) + git.output(*_LIST_PAST_FILES, check=False)
    return {os.fsdecode(name) for name in output.split(b"\0") if name}


def _holds_login(config: Path) -> bool:
    try:
        return _LOGIN_IN_CONFIG.search(config.read_bytes()) is not None
    except OSError:
        return False
