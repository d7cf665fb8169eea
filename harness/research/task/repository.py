"""Reading the folder of a task with `[bench]`: its files into memory, and its large data by name alone."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from harness.workspace.listing import FolderListing
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.secret_search import secrets_among, secrets_under
from harness.workspace.size_limit import SizeLimit
from harness.workspace.snapshot import BUILD_FOLDERS, Snapshot, read_file

REPOSITORY_TASK_LIMIT = SizeLimit(
    files=100_000,
    bytes=1_000_000_000,
    advice="Have git ignore data and build products, which the commands then read where they are",
)
_MAX_HELD_FILE_BYTES = 20_000_000
_MAX_HELD_IGNORED_FILES = 2000
_MAX_HELD_IGNORED_BYTES = 20_000_000


@dataclass
class DataInPlace:
    """The parts of a repository that its commands use where they are. `Task` describes each field."""

    in_place: dict[str, Path] = field(default_factory=dict)
    build_folders: dict[str, Path] = field(default_factory=dict)
    masked: list[str] = field(default_factory=list)
    stamp: str = ""


def read_repository_task(
    listing: FolderListing, secrets: SecretFilter, *, own_links: Collection[str], ledger: Path
) -> tuple[Snapshot, DataInPlace]:
    """Read a repository. Links stay links, but one of `own_links` that leads outside stands for data.

    Those are the links that git does not track. One that came with a clone could lead to the user's keys.
    """
    reader = _Reader(listing, secrets, own_links=own_links, ledger=ledger)
    reader.read_files()
    reader.read_ignored_parts()
    return reader.snapshot, reader.data


class _Reader:
    """Sorts a listing's files into those that are held in memory and those that are left in place."""

    def __init__(
        self, listing: FolderListing, secrets: SecretFilter, *, own_links: Collection[str], ledger: Path
    ) -> None:
        self._listing = listing
        self._folder = listing.folder
        self._secrets = secrets
        self._own_links = own_links
        self._ledger = ledger
        self.snapshot = Snapshot(listing.folder)
        self.data = DataInPlace()

    def read_files(self) -> None:
        """Read the files that git does not ignore."""
        sizes = self._listing.files
        held = {name: size for name, size in sizes.items() if size <= _MAX_HELD_FILE_BYTES}
        REPOSITORY_TASK_LIMIT.check(self._folder, held)
        for name, size in sizes.items():
            if name in held:
                self._hold(name, is_ignored=False)
            else:
                self._leave_in_place(name, {name: size})

    def read_ignored_parts(self) -> None:
        """Hold the ignored files and folders, smallest first, as far as their allowance goes."""
        files_left = _MAX_HELD_IGNORED_FILES
        bytes_left = _MAX_HELD_IGNORED_BYTES
        parts = self._listing.ignored

        def fits(sizes: Mapping[str, int]) -> bool:
            return len(sizes) <= files_left and sum(sizes.values()) <= bytes_left

        for part, sizes in sorted(parts.items(), key=lambda item: sum(item[1].values())):
            if os.path.basename(part) in BUILD_FOLDERS and part not in sizes:
                self._add_build_folder(part)
                continue
            # An object that stayed in place would keep its date, and make would not build it again.
            held = sizes if fits(sizes) else {name: sizes[name] for name in sizes if not name.endswith(".o")}
            if not fits(held):
                self._leave_in_place(part, sizes)
                continue
            files_left -= len(held)
            bytes_left -= sum(held.values())
            for name in held:
                self._hold(name, is_ignored=True)
        for name in self._listing.caches:
            if not os.path.basename(name).startswith(".") and not self._is_inside_data_in_place(name):
                self._add_build_folder(name)

    def _hold(self, name: str, *, is_ignored: bool) -> None:
        if is_ignored and not os.access(self._folder / name, os.R_OK):
            return
        file = read_file(self._folder, name, follow_link=False)
        if reason := self._secrets.reason(name, file.content):
            self.snapshot.left_out[name] = reason
        elif file.is_link and (is_ignored or name in self._own_links) and self._leads_to_data(name):
            self._link_in_place(name)
        else:
            (self.snapshot.ignored if is_ignored else self.snapshot.files)[name] = file

    def _leads_to_data(self, link: str) -> bool:
        """Whether a link leads outside, to something that holds neither the task, the ledger nor HOME."""
        target = Path(os.path.realpath(self._folder / link))
        closed = (self._folder, self._ledger)
        if not target.exists() or any(map(target.is_relative_to, closed)):
            return False
        return not any(folder.is_relative_to(target) for folder in (*closed, Path.home().resolve()))

    def _link_in_place(self, name: str) -> None:
        target = (self._folder / name).resolve()
        if target.is_file() and self._secrets.reason_on_disk(target.parent, str(target)):
            self.snapshot.left_out[name] = "leads to a secret file"
            return
        self.data.in_place[name] = target
        self._mask(secrets_under(self._folder, name, self._secrets))
        self._stamp([name])

    def _leave_in_place(self, part: str, sizes: Mapping[str, int]) -> None:
        found = secrets_among(self._folder, sizes, self._secrets)
        if part in found:
            self.snapshot.left_out[part] = found[part]
            return
        self.data.in_place[part] = self._folder / part
        self._mask(found)
        self._stamp([name for name in sizes if name not in found])

    def _add_build_folder(self, name: str) -> None:
        if not (self._folder / name).is_symlink():
            self.data.build_folders[name] = self._folder / name
            self._mask(secrets_under(self._folder, name, self._secrets))

    def _is_inside_data_in_place(self, name: str) -> bool:
        return any(name.startswith(f"{part}/") for part in (*self.data.in_place, *self.data.build_folders))

    def _mask(self, reasons: Mapping[str, str]) -> None:
        self.data.masked += reasons
        self.snapshot.left_out.update(reasons)

    def _stamp(self, names: Collection[str]) -> None:
        """Add these files' sizes and dates to the stamp."""
        stamp = sha256(self.data.stamp.encode())
        for name in names:
            try:
                status = os.stat(f"{self._folder}/{name}")
            except OSError:  # a link that leads nowhere
                continue
            stamp.update(os.fsencode(f"{name}\0{status.st_size}\0{status.st_mtime_ns}\0"))
        self.data.stamp = stamp.hexdigest()
