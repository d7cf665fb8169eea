"""Finding what an agent must not read or write when it works in a folder of the user's, and not in a copy."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from harness.sandbox.scratch import scratch_root
from harness.workspace.copy import Copy
from harness.workspace.git_guard import find_secrets_in_git, git_data_paths
from harness.workspace.host import SandboxHost
from harness.workspace.listing import FolderListing, is_litter, list_folder, walk_paths
from harness.workspace.patterns import outermost
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.size_limit import SizeLimit
from harness.workspace.snapshot import read_repository
from harness.workspace.toolchain import repository_toolchain

_FOLDER_LIMIT = SizeLimit(files=500_000, bytes=sys.maxsize, advice="Run the command in a smaller folder")


@dataclass(frozen=True, kw_only=True)
class UserFolder:
    """A folder of the user's, with the parts of it that the sandbox must hide or keep read-only."""

    listing: FolderListing
    left_out: dict[str, str]
    """Its secret files, each with the reason."""
    masked: list[Path]
    """The paths to hide: the secret files, and all that is private or that git ignores."""
    histories: list[Path]
    """The paths to keep read-only: each `.git`, and what it leads to. A hook there would run unconfined."""

    @classmethod
    def examine(cls, folder: Path, host: SandboxHost, also_masked: list[Path]) -> Self:
        """Scan a folder for what needs guarding. Raises ConfigError if it has too many files."""
        private = [*host.private, scratch_root(), *also_masked]
        home = Path.home().resolve()
        if home.is_relative_to(folder):
            private += home.glob(".*")  # logins, and shell profiles with keys in them
        listing = list_folder(folder, _FOLDER_LIMIT, left_out=private)
        _FOLDER_LIMIT.check(folder, listing.files)

        left_out = _find_secret_files(listing, host.secrets)
        left_out.update(find_secrets_in_git(listing, left_out, host.secrets))
        git_paths = [path for name in listing.repositories for path in git_data_paths(folder / name)]
        hidden_names = [*left_out, *_ignored_except_packages(listing)]
        masked = private + [folder / name for name in hidden_names]
        return cls(
            listing=listing,
            left_out=left_out,
            masked=outermost(_real_paths_inside(folder, masked)),
            histories=_real_paths_inside(folder, git_paths),
        )

    def as_copy(self, host: SandboxHost) -> Copy:
        """Make a copy for the agent to work in, for when the sandbox cannot guard the folder itself."""
        folder = self.listing.folder
        snapshot = read_repository(self.listing, host.secrets, with_ignored=False)
        toolchain = repository_toolchain(self.listing, [], host)
        git_names = [os.path.join(repository, ".git") for repository in self.listing.repositories]
        linked_names = [*snapshot.in_place, *git_names]
        links = {name: folder / name for name in linked_names if folder / name not in self.masked}
        readable = [*toolchain.readable, *links.values()]
        toolchain = replace(
            toolchain,
            readable=readable,
            links={**toolchain.links, **links},
            masked=[path for path in self.masked if any(map(path.is_relative_to, readable))],
        )
        return Copy(files=snapshot.files, toolchain=toolchain, may_create=_may_create)


def _may_create(name: str) -> bool:
    """Whether to keep a new file of an agent's. One in a `.git` or in a tool's cache is dropped."""
    return not any(part.lower() == ".git" or is_litter(part) for part in PurePosixPath(name).parts)


def _find_secret_files(listing: FolderListing, secrets: SecretFilter) -> dict[str, str]:
    """The reason for each secret file. Ignored files, and those in caches, are judged by name alone."""
    folder = listing.folder
    reasons = {name: secrets.reason_on_disk(folder, name) for name in listing.files}
    for name in listing.ignored_files:
        reasons[name] = secrets.reason(name, b"")
    for cache in listing.caches:
        for path in walk_paths(folder / cache):
            name = str(path.relative_to(folder))
            reasons[name] = secrets.reason(name, b"")
    return {name: reason for name, reason in reasons.items() if reason}


def _ignored_except_packages(listing: FolderListing) -> list[str]:
    """The ignored files and folders. A folder that holds installed packages is given file by file."""
    package_parents = {str(parent) for name in listing.packages for parent in PurePosixPath(name).parents}
    names: list[str] = []
    for part, sizes in listing.ignored.items():
        if part in package_parents:
            names += sizes.keys()
        else:
            names.append(part)
    return names


def _real_paths_inside(folder: Path, paths: list[Path]) -> list[Path]:
    """Resolve the links in `paths`, and keep those that exist inside `folder`, each once."""
    real_paths = dict.fromkeys(Path(os.path.realpath(path)) for path in paths)
    return [path for path in real_paths if folder in path.parents and path.exists()]
