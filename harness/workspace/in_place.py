"""A folder of the user's that an agent works in: what it must not read there, and what it must not write."""

import os
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from harness.sandbox.scratch import scratch_root
from harness.workspace.copy import Copy
from harness.workspace.folder_state import paths_in
from harness.workspace.git import Git
from harness.workspace.host import SandboxHost
from harness.workspace.listing import Listing, SizeLimit, is_litter, list_folder
from harness.workspace.snapshot import SecretFilter, read_repository
from harness.workspace.toolchain import outermost, repository_toolchain

_LIMIT = SizeLimit(500_000, sys.maxsize, "Run the command in a smaller folder")
_LOGIN_IN_GIT_CONFIG = re.compile(rb"(?i)https?://[^/\s]+@|extraheader|password")
_LIST_PAST_FILES = ("log", "--all", "--max-count=5000", "--no-renames", "--name-only", "--format=", "-z")
_DISARMED_GIT = ".git-made-by-agent"


@dataclass(frozen=True)
class UserFolder:
    """A folder, with the parts of it that need guarding."""

    listing: Listing
    left_out: dict[str, str]
    """Its secret files, each with the reason."""
    masked: list[Path]
    """Those, and what is private or ignored."""
    histories: list[Path]
    """Each `.git`, and what it leads to. A hook there would run outside the sandbox."""

    @classmethod
    def examine(cls, folder: Path, host: SandboxHost, also_masked: list[Path]) -> Self:
        private = [*host.private, scratch_root(), *also_masked]
        if (home := Path.home().resolve()).is_relative_to(folder):
            private += home.glob(".*")  # logins, and shell profiles with keys in them
        listing = list_folder(folder, _LIMIT, private)
        _LIMIT.check(folder, listing.files)
        reasons = {name: host.secrets.reason_on_disk(folder, name) for name in listing.files}
        in_caches = (
            str(path.relative_to(folder)) for name in listing.caches for path in paths_in(folder / name)
        )
        reasons |= {name: host.secrets.reason(name, b"") for name in (*listing.ignored_files, *in_caches)}
        left_out = {name: reason for name, reason in reasons.items() if reason}
        left_out |= _secrets_in_history(listing, left_out, host.secrets)
        histories = [path for name in listing.repositories for path in _history_of(folder / name)]
        masked = [*private, *(folder / name for name in (*left_out, *_without_packages(listing)))]
        return cls(listing, left_out, outermost(_inside(folder, masked)), _inside(folder, histories))

    def as_copy(self, host: SandboxHost) -> Copy:
        """For when the sandbox cannot guard the folder itself."""
        folder = self.listing.folder
        snapshot = read_repository(self.listing, host.secrets, with_ignored=False)
        tools = repository_toolchain(self.listing, [], host)
        in_place = [*snapshot.in_place, *(os.path.join(name, ".git") for name in self.listing.repositories)]
        links = {name: folder / name for name in in_place if folder / name not in self.masked}

        def may_create(name: str) -> bool:
            return not any(part.lower() == ".git" or is_litter(part) for part in PurePosixPath(name).parts)

        readable = [*tools.readable, *links.values()]
        tools = replace(tools, readable=readable, links={**tools.links, **links})
        return Copy(snapshot.files, tools, may_create)


def git_entries(folder: Path) -> dict[int, Path]:
    """Each `.git` under `folder`, by its inode."""
    return {path.lstat().st_ino: path for path in paths_in(folder) if path.name.lower() == ".git"}


def disarm_new_git_entries(folder: Path, before: dict[int, Path]) -> None:
    """Rename each `.git` that was not there before, since git would obey its hooks and settings."""
    for inode, path in git_entries(folder).items():
        if inode not in before:
            path.rename(path.with_name(f"{_DISARMED_GIT}-{inode}"))


def _history_of(repository: Path) -> list[Path]:
    named = Git(repository).line("rev-parse", "--git-common-dir", check=False)
    return [repository / ".git", *([repository / named] if named else [])]


def _without_packages(listing: Listing) -> list[str]:
    """The ignored files and folders, but for the installed packages among them."""
    holders = {str(parent) for name in listing.packages for parent in PurePosixPath(name).parents}
    return [
        name for part, files in listing.ignored.items() for name in (files if part in holders else [part])
    ]


def _secrets_in_history(listing: Listing, known: Collection[str], secrets: SecretFilter) -> dict[str, str]:
    """The `.git` of a repository that has tracked a secret file, or a config that holds a login."""
    found = {}
    for name in listing.repositories:
        git = Git(listing.folder / name)
        history = os.path.join(name, ".git")
        tracked = git.output("ls-files", "-z", check=False) + git.output(*_LIST_PAST_FILES, check=False)
        for path in (os.path.join(name, os.fsdecode(path)) for path in set(tracked.split(b"\0")) if path):
            is_gone = path not in listing.files
            if path in known or (is_gone and secrets.reason(path, b"")):
                found[history] = f"has {path} in its history"
        with suppress(OSError):
            if _LOGIN_IN_GIT_CONFIG.search((listing.folder / history / "config").read_bytes()):
                found[f"{history}/config"] = "holds a login"
    return found


def _inside(folder: Path, paths: list[Path]) -> list[Path]:
    real = dict.fromkeys(Path(os.path.realpath(path)) for path in paths)
    return [path for path in real if folder in path.parents and path.exists()]
