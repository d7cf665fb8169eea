"""A folder's files in memory, sorted by who may see them, and reading one for pair work or `delegate`."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import ConfigError
from harness.files import File
from harness.workspace.listing import FolderListing
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.size_limit import SizeLimit

REPOSITORY_LIMIT = SizeLimit(
    files=50_000, bytes=500_000_000, advice="Have git ignore what no role needs to see"
)
_MAX_COPIED_FILE_BYTES = 20_000_000
_MAX_COPIED_IGNORED_FILES = 20_000
_MAX_COPIED_IGNORED_BYTES = 200_000_000
# A build writes to these, so a read-only link to the user's own would break it.
BUILD_FOLDERS = ("build", "dist", "out", "target", ".gradle", ".next")


@dataclass
class Snapshot:
    """The files of one folder, as they stood at one moment."""

    folder: Path
    files: dict[str, File] = field(default_factory=dict)
    """The files that roles, commands and exports all get."""
    ignored: dict[str, File] = field(default_factory=dict)
    """The files that git ignores, which only commands get."""
    in_place: list[str] = field(default_factory=list)
    """Files and folders that are too large to copy. Commands read them where they are."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The files and folders that nobody gets, each with the reason."""


def read_repository(listing: FolderListing, secrets: SecretFilter, with_ignored: bool) -> Snapshot:
    """Read a git working tree with its submodules. Links stay links.

    Pass `with_ignored` if commands are to run in the copy, since they may need the files that git ignores.
    """
    reader = _RepositoryReader(listing, secrets)
    reader.read_files()
    if with_ignored:
        reader.read_ignored_files()
    return reader.snapshot


class _RepositoryReader:
    """Fills in a working tree's snapshot, copying what is small enough and leaving the rest in place."""

    def __init__(self, listing: FolderListing, secrets: SecretFilter) -> None:
        self._listing = listing
        self._folder = listing.folder
        self._secrets = secrets
        self.snapshot = Snapshot(listing.folder)

    def read_files(self) -> None:
        """Read the files that git does not ignore."""
        sizes = self._listing.files
        small_sizes = {name: size for name, size in sizes.items() if size <= _MAX_COPIED_FILE_BYTES}
        REPOSITORY_LIMIT.check(self._folder, small_sizes)
        self._copy(small_sizes, into=self.snapshot.files)
        for name in sizes:
            if name not in small_sizes:
                self._leave_in_place(name, [name])

    def read_ignored_files(self) -> None:
        """Copy the ignored files and folders, smallest first, as far as their allowance goes."""
        files_left = _MAX_COPIED_IGNORED_FILES
        bytes_left = _MAX_COPIED_IGNORED_BYTES
        parts = self._listing.ignored
        bytes_by_part = {part: sum(sizes.values()) for part, sizes in parts.items()}
        for part in sorted(parts, key=bytes_by_part.__getitem__):
            names = parts[part].keys()
            if len(names) > files_left or bytes_by_part[part] > bytes_left:
                self._leave_in_place(part, names)
                continue
            readable = [name for name in names if os.access(self._folder / name, os.R_OK)]
            self._copy(readable, into=self.snapshot.ignored)
            files_left -= len(names)
            bytes_left -= bytes_by_part[part]

    def _copy(self, names: Iterable[str], *, into: dict[str, File]) -> None:
        for name in names:
            file = read_file(self._folder, name, follow_link=False)
            if reason := self._secrets.reason(name, file.content):
                self.snapshot.left_out[name] = reason
            else:
                into[name] = file

    def _leave_in_place(self, part: str, names: Collection[str]) -> None:
        """Let commands read a large file or folder where it is, if none of its files, `names`, is secret."""
        if len(names) > REPOSITORY_LIMIT.files or os.path.basename(part) in BUILD_FOLDERS:
            self.snapshot.left_out[part] = "is too large to copy"
            return
        for name in names:
            if self._secrets.reason_on_disk(self._folder, name):
                self.snapshot.left_out[part] = f"is too large to copy, and {name} is secret"
                return
        self.snapshot.in_place.append(part)


def read_file(folder: Path, name: str, *, follow_link: bool) -> File:
    """Read one file of the user's, or the link that stands in its place."""
    path = folder / name
    try:
        if follow_link or not path.is_symlink():
            return File(path.read_bytes(), executable=os.access(path, os.X_OK))
        target = os.readlink(path)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from error
    if Path(target).is_relative_to(folder):  # or the copy's link would lead back to the user's file
        target = os.path.relpath(target, path.parent)
    return File(os.fsencode(target), is_link=True)
