"""A folder of the user's, read into memory and sorted by who may see each file."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wcmatch import glob

from harness.errors import ConfigError
from harness.files import File
from harness.keys import held_in
from harness.text import one_line
from harness.workspace.listing import Listing, SizeLimit
from harness.workspace.secret_files import has_secret_name, why_secret

REPOSITORY_LIMIT = SizeLimit(50_000, 500_000_000, "Have git ignore what no role needs to see")
MAX_FILE_BYTES = 20_000_000
"""A larger file of a repository is not copied: commands read it in place."""
_COPIED_IGNORED_FILES = 20_000
_COPIED_IGNORED_BYTES = 200_000_000
_BUILD_FOLDERS = ("build", "dist", "out", "target", ".gradle", ".next")
_SCANNED_BYTES = 256_000  # of a file that is not copied
_MOST_NAMED = 20
_GLOB_FLAGS = glob.GLOBSTAR | glob.DOTGLOB


def matches(path: str, pattern: str) -> bool:
    """Whether `pattern` names this file, or a folder that holds it, literally or as a glob."""
    literally = pattern in (".", path) or path.startswith(f"{pattern}/")
    return literally or glob.globmatch(path, [pattern, f"{pattern}/**"], flags=_GLOB_FLAGS)


@dataclass
class Snapshot:
    """The files of one folder, as they stood at one moment."""

    folder: Path
    files: dict[str, File] = field(default_factory=dict)
    """For roles, commands and exports."""
    ignored: dict[str, File] = field(default_factory=dict)
    """Those that git ignores: for commands alone."""
    in_place: list[str] = field(default_factory=list)
    """Files and folders that are too large to copy: commands read them where they are."""
    left_out: dict[str, str] = field(default_factory=dict)
    """What nobody gets, each with the reason."""


@dataclass(frozen=True)
class SecretFilter:
    """The rule for secret files, with what one command adds to it."""

    keys: Mapping[str, str] = field(default_factory=dict)
    """The providers' keys, by variable. Nothing lets a file that holds one through."""
    include: Sequence[str] = ()
    """Patterns for files that the user says are no secret, such as a key made for tests."""

    def reason(self, name: str, content: bytes) -> str | None:
        """Why that file is left out, or None."""
        if any(matches(name, pattern) for pattern in self.include) and not held_in(content, self.keys):
            return None
        return why_secret(name, content, self.keys)

    def reason_on_disk(self, folder: Path, name: str) -> str | None:
        """The same, for a file that is not being read whole."""
        try:
            with (folder / name).open("rb") as file:
                return self.reason(name, file.read(_SCANNED_BYTES))
        except OSError:
            return self.reason(name, b"")


def read_task_folder(
    listing: Listing, limit: SizeLimit, secrets: SecretFilter, clean: Callable[[str, File], File]
) -> Snapshot:
    """Read every file, with links followed, since a task may be sent to another machine.

    `clean` may take a secret out of a file that is needed.
    """
    folder = listing.folder
    ignored = listing.ignored_files
    limit.check(folder, listing.files | ignored)
    snapshot = Snapshot(folder)
    for name in sorted(listing.files | ignored):
        file = clean(name, _read(folder, name, follow_link=True))
        real = os.path.relpath((folder / name).resolve(), folder)
        reason = secrets.reason(name, file.content)
        if not reason and real != name and has_secret_name(real):
            reason = secrets.reason(real, file.content) and "leads to a secret file"
        if reason:
            snapshot.left_out[name] = reason
        elif name in ignored or real in ignored:
            snapshot.ignored[name] = file
        else:
            snapshot.files[name] = file
    return snapshot


def read_repository(listing: Listing, secrets: SecretFilter, with_ignored: bool) -> Snapshot:
    """Read a working tree with its submodules and links. `with_ignored` is for one that runs commands."""
    folder = listing.folder
    snapshot = Snapshot(listing.folder)
    copied = {name: size for name, size in listing.files.items() if size <= MAX_FILE_BYTES}
    REPOSITORY_LIMIT.check(folder, copied)

    def copy(names: Mapping[str, int], into: dict[str, File]) -> None:
        for name in names:
            file = _read(folder, name, follow_link=False)
            if reason := secrets.reason(name, file.content):
                snapshot.left_out[name] = reason
            else:
                into[name] = file

    def leave_in_place(part: str, names: Mapping[str, int]) -> None:
        if len(names) > REPOSITORY_LIMIT.files or os.path.basename(part) in _BUILD_FOLDERS:
            snapshot.left_out[part] = "is too large to copy"
        elif secret := next((name for name in names if secrets.reason_on_disk(folder, name)), None):
            snapshot.left_out[part] = f"is too large to copy, and {secret} is secret"
        else:
            snapshot.in_place.append(part)

    copy(copied, snapshot.files)
    for name in listing.files.keys() - copied.keys():
        leave_in_place(name, {name: listing.files[name]})
    count = size = 0
    parts = listing.ignored.items() if with_ignored else ()
    for part, names in sorted(parts, key=lambda item: sum(item[1].values())):
        readable = {name: n for name, n in names.items() if os.access(folder / name, os.R_OK)}
        if count + len(names) > _COPIED_IGNORED_FILES or size + sum(names.values()) > _COPIED_IGNORED_BYTES:
            leave_in_place(part, names)
        else:
            copy(readable, snapshot.ignored)
            count += len(names)
            size += sum(names.values())
    return snapshot


def describe_left_out(left_out: Mapping[str, str]) -> str:
    """One line that names the files, each with its reason."""
    named = [f"{name} {reason}" for name, reason in list(left_out.items())[:_MOST_NAMED]]
    if len(left_out) > _MOST_NAMED:
        named.append(f"and {len(left_out) - _MOST_NAMED:,} more")
    return one_line("; ".join(named), 4000)


def _read(folder: Path, name: str, follow_link: bool) -> File:
    path = folder / name
    try:
        if follow_link or not path.is_symlink():
            return File(path.read_bytes(), os.access(path, os.X_OK))
        target = os.readlink(path)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from error
    if Path(target).is_relative_to(folder):  # or the copy's link would lead back to the user's file
        target = os.path.relpath(target, path.parent)
    return File(os.fsencode(target), is_link=True)
