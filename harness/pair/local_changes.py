"""Finding how the user's files differ from a commit, without showing a secret in the diff."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field

from harness.contracts.edits import diff
from harness.text import clean_text
from harness.workspace.git import Git
from harness.workspace.listing import FolderListing
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.snapshot import Snapshot

_ABSENT_MODE = "000000"
_SUBMODULE_MODE = "160000"
_LFS_POINTER = b"version https://git-lfs"
_DIFF = ("diff-index", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")


@dataclass
class LocalChanges:
    """How the user's files differ from a commit."""

    names: list[str] = field(default_factory=list)
    patch: str = ""
    unseen: list[str] = field(default_factory=list)
    """The changed files that `patch` does not show."""


def find_local_changes(
    listing: FolderListing, snapshot: Snapshot, *, secrets: SecretFilter, base: str | None
) -> LocalChanges:
    """Return all that differs from HEAD, or from where this branch left `base`, in submodules too."""
    git = Git(listing.folder)
    if base:
        commit = git.line("merge-base", "--end-of-options", base, "HEAD")
    else:
        commit = git.line("rev-parse", "--quiet", "--verify", "HEAD", check=False)
    collector = _ChangeCollector(listing=listing, snapshot=snapshot, secrets=secrets)
    collector.add_repository("", commit or _empty_tree(git))
    return collector.changes


@dataclass(frozen=True, kw_only=True)
class _TrackedChange:
    """One tracked file or submodule that differs from a commit, as git reports it."""

    name: str
    old_mode: str
    new_mode: str
    old_id: str
    is_binary: bool


@dataclass(kw_only=True)
class _ChangeCollector:
    """Gathers the changes of a repository and its submodules.

    A `prefix` is a submodule's path with a slash, or empty for the repository itself.
    """

    listing: FolderListing
    snapshot: Snapshot
    secrets: SecretFilter
    changes: LocalChanges = field(default_factory=LocalChanges)

    def add_repository(self, prefix: str, commit: str) -> None:
        """Add the repository at `prefix`, as it differs from `commit`."""
        git = Git(self.listing.folder / prefix)
        moved_submodules = self._add_tracked(git, prefix, commit)
        untracked = git.names("ls-files", "-z", "--others", "--exclude-standard")
        self._add_untracked([prefix + name for name in untracked])
        for entry in git.names("ls-files", "-z", "--stage"):
            details, name = entry.split("\t", 1)
            mode, staged_id = details.split()[:2]
            if mode == _SUBMODULE_MODE:
                old_commit = moved_submodules.get(name, staged_id)
                self._add_submodule(prefix + name, old_commit, has_moved=name in moved_submodules)

    def _add_tracked(self, git: Git, prefix: str, commit: str) -> dict[str, str]:
        """Add the tracked files. Returns the old commit of each submodule that moved, or "" for a new one."""
        moved_submodules = {}
        withheld = []
        for change in _tracked_changes(git, commit):
            self.changes.names.append(prefix + change.name)
            if change.old_mode == _SUBMODULE_MODE:
                moved_submodules[change.name] = change.old_id
            elif change.new_mode == _SUBMODULE_MODE:
                moved_submodules[change.name] = ""
            elif change.is_binary or not self._can_show(prefix + change.name, _old_content(git, change)):
                withheld.append(change.name)
        self.changes.patch += _patch(git, commit, prefix=prefix, without=withheld)
        self.changes.unseen += [prefix + name for name in withheld]
        return moved_submodules

    def _can_show(self, name: str, old_content: bytes) -> bool:
        """Whether a file's diff is safe and useful to show.

        A diff holds the old lines too, so they must be no secret. Of a file in Git LFS, it holds only a
        pointer.
        """
        if self.secrets.reason(name, old_content) or old_content.startswith(_LFS_POINTER):
            return False
        if file := self.snapshot.files.get(name):
            return file.is_link or b"\0" not in file.content
        return not os.path.lexists(self.listing.folder / name)  # it was deleted, and not left out

    def _add_untracked(self, untracked: Collection[str]) -> None:
        for package_folder in self.listing.packages:
            if any(name.startswith(f"{package_folder}/") for name in untracked):
                self.changes.unseen.append(package_folder)

        # Git lists a repository that it does not track as one name, which ends in a slash.
        nested_repositories = tuple(name for name in untracked if name.endswith("/"))
        names = [name for name in untracked if name in self.listing.files]
        names += [name for name in self.listing.files if name.startswith(nested_repositories)]
        files = {name: self.snapshot.files[name] for name in names if name in self.snapshot.files}
        if files:
            self.changes.names += files
            self.changes.patch += diff({}, files) + "\n"
        self.changes.unseen += [name for name in names if name not in files or files[name].text is None]

    def _add_submodule(self, name: str, old_commit: str, *, has_moved: bool) -> None:
        """Add a submodule's own changes, if it is checked out and has `old_commit` to compare with."""
        git = Git(self.listing.folder / name)
        is_checked_out = name in self.listing.repositories
        if is_checked_out and old_commit and git.output("cat-file", "-t", old_commit, check=False):
            self.add_repository(f"{name}/", old_commit)
        elif has_moved:
            self.changes.unseen.append(name)


def _tracked_changes(git: Git, commit: str) -> list[_TrackedChange]:
    raw = git.names(*_DIFF, "-z", "--raw", commit)
    added_lines = {}
    for line in git.names(*_DIFF, "-z", "--numstat", commit):
        added, _deleted, name = line.split("\t", 2)
        added_lines[name] = added

    changes = []
    for status, name in zip(raw[::2], raw[1::2], strict=True):
        if name not in added_lines:  # the file was only touched
            continue
        old_mode, new_mode, old_id = status.lstrip(":").split()[:3]
        is_binary = added_lines[name] == "-"
        changes.append(
            _TrackedChange(
                name=name, old_mode=old_mode, new_mode=new_mode, old_id=old_id, is_binary=is_binary
            )
        )
    return changes


def _old_content(git: Git, change: _TrackedChange) -> bytes:
    if change.old_mode == _ABSENT_MODE:
        return b""
    return git.output("cat-file", "blob", change.old_id)


def _patch(git: Git, commit: str, *, prefix: str, without: Collection[str]) -> str:
    options = ["--patch", f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"]
    paths = [".", *(f":(exclude,literal){name}" for name in without)]
    return clean_text(git.output(*_DIFF, *options, commit, "--", *paths))


def _empty_tree(git: Git) -> str:
    """What to compare with in a repository that has no commit yet."""
    return git.line("hash-object", "-t", "tree", os.devnull)
