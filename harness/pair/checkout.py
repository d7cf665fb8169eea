"""The user's repository: its files, and how they differ from a commit."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Self

from harness.contracts.edits import diff
from harness.workspace.git import Git
from harness.workspace.listing import Listing, is_litter
from harness.workspace.snapshot import SecretFilter, Snapshot

_NO_FILE = "000000"
_SUBMODULE = "160000"
_DIFF = ("diff-index", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")


@dataclass(frozen=True)
class UserCheckout:
    root: Path

    @classmethod
    def here(cls) -> Self:
        return cls(Path(Git(Path.cwd()).line("rev-parse", "--show-toplevel")).resolve())

    def may_create(self, name: str) -> bool:
        """Whether a role may add this file: it is not litter or ignored, and not behind a link."""
        path = self.root / name
        if any(map(is_litter, PurePosixPath(name).parts)) or path.resolve() != path:
            return False
        owner = next(folder for folder in path.parents if folder == self.root or (folder / ".git").exists())
        return not Git(owner).output("check-ignore", "--", f"./{path.relative_to(owner)}", check=False)


@dataclass
class LocalChanges:
    """What differs from a commit."""

    names: list[str] = field(default_factory=list)
    patch: str = ""
    unseen: list[str] = field(default_factory=list)
    """The changed files that `patch` does not show."""


def local_changes(
    listing: Listing, snapshot: Snapshot, secrets: SecretFilter, base: str | None
) -> LocalChanges:
    """All that differs from HEAD, or from where this branch left `base`, in submodules too."""
    git = Git(listing.folder)
    if base:
        start = git.line("merge-base", "--end-of-options", base, "HEAD")
    else:
        start = git.line("rev-parse", "--quiet", "--verify", "HEAD", check=False)
    comparison = _Comparison(listing, snapshot, secrets)
    comparison.add_repository("", start or _empty_tree(git))
    return comparison.changes


@dataclass
class _Comparison:
    listing: Listing
    snapshot: Snapshot
    secrets: SecretFilter
    changes: LocalChanges = field(default_factory=LocalChanges)

    def add_repository(self, prefix: str, start: str) -> None:
        """Add the repository at `prefix`, as it differs from the commit `start`."""
        git = Git(self.listing.folder / prefix)
        recorded = self._add_tracked(git, prefix, start)
        others = [prefix + name for name in git.names("ls-files", "-z", "--others", "--exclude-standard")]
        self._add_new(others)
        for entry in git.names("ls-files", "-z", "--stage"):
            stage, name = entry.split("\t", 1)
            if stage.startswith(_SUBMODULE):
                self._add_submodule(prefix + name, recorded.get(name, stage.split()[1]), name in recorded)

    def _add_tracked(self, git: Git, prefix: str, start: str) -> dict[str, str]:
        """Gives the commit that `start` records for each submodule that has moved, or "" for a new one."""
        raw = git.names(*_DIFF, "-z", "--raw", start)
        # A file that was only touched has no line here, and one that git takes as binary has no count.
        lines = (line.split("\t", 2) for line in git.names(*_DIFF, "-z", "--numstat", start))
        counts = {name: added for added, _, name in lines}
        recorded = {}
        withheld = []
        for status, name in zip(raw[::2], raw[1::2], strict=True):
            old_mode, new_mode, old_id = status.lstrip(":").split()[:3]
            if name not in counts:
                continue
            self.changes.names.append(prefix + name)
            if _SUBMODULE in (old_mode, new_mode):
                recorded[name] = old_id if old_mode == _SUBMODULE else ""
                continue
            old = b"" if old_mode == _NO_FILE else git.output("cat-file", "blob", old_id)
            if counts[name] == "-" or not self._can_show(prefix + name, old):
                withheld.append(name)
        excluded = (f":(exclude,literal){name}" for name in withheld)
        prefixes = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        patch = git.output(*_DIFF, "--patch", *prefixes, start, "--", ".", *excluded)
        self.changes.patch += patch.decode(errors="replace")
        self.changes.unseen += [prefix + name for name in withheld]
        return recorded

    def _can_show(self, name: str, old: bytes) -> bool:
        """A diff holds the old lines too. And of a file in Git LFS, it holds only a pointer."""
        if self.secrets.reason(name, old) or old.startswith(b"version https://git-lfs"):
            return False
        if file := self.snapshot.files.get(name):
            return file.is_link or b"\0" not in file.content
        return not os.path.lexists(self.listing.folder / name)

    def _add_new(self, names: Collection[str]) -> None:
        """Git lists a repository that it does not track as one name, with a slash."""
        nested = tuple(name for name in names if name.endswith("/"))
        packages = self.listing.packages
        self.changes.unseen += [
            folder for folder in packages if any(n.startswith(f"{folder}/") for n in names)
        ]
        names = [name for name in names if name in self.listing.files]
        names += [name for name in self.listing.files if name.startswith(nested)]
        files = {name: self.snapshot.files[name] for name in names if name in self.snapshot.files}
        self.changes.names += files
        self.changes.patch += diff({}, files) + ("\n" if files else "")
        self.changes.unseen += [name for name in names if name not in files or files[name].text is None]

    def _add_submodule(self, name: str, commit: str, has_moved: bool) -> None:
        git = Git(self.listing.folder / name)
        is_there = name in self.listing.repositories
        if is_there and commit and git.output("cat-file", "-t", commit, check=False):
            self.add_repository(f"{name}/", commit)
        elif has_moved:
            self.changes.unseen.append(name)


def _empty_tree(git: Git) -> str:
    return git.line("hash-object", "-t", "tree", os.devnull)
