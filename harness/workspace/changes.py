"""Comparing the folder in which an agent has worked with the files that it was given."""

import os
import stat
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

from harness.errors import MalformedError
from harness.files import File, Files
from harness.sandbox.scratch import entries_under
from harness.text import first_few, printable

FileChanges = dict[str, File | None]
"""By path, each file that an agent created or changed, or None for one that it deleted."""

IgnoredChanges = dict[str, Literal["binary", "link", "mode"]]
"""By path, each change of an agent's that is not an edit of text, and so is not applied."""

_MAX_ADDED_BYTES = 20_000_000
_MAX_NAMED_FILES = 100
_IGNORED_CHANGE_WORDS = {"binary": "not text", "link": "a link", "mode": "its change of mode"}


def describe_not_taken(ignored: IgnoredChanges) -> str:
    """List the changes that were not applied, each with the reason, for a message."""
    descriptions = [f"{path} ({_IGNORED_CHANGE_WORDS[kind]})" for path, kind in ignored.items()]
    return ", ".join(first_few(descriptions, _MAX_NAMED_FILES))


class ChangeReader:
    """Reads what an agent did to one folder. The agent is not trusted, so no link is followed."""

    def __init__(
        self,
        originals: Files,
        *,
        may_create: Callable[[str], bool],
        skipped: Collection[str],
        only_text: bool,
        laid_out_at_ns: int,
    ) -> None:
        """`skipped` are paths that are not compared. With `only_text`, a new binary file is ignored."""
        self._originals = originals
        self._may_create = may_create
        self._skipped = skipped
        self._only_text = only_text
        self._laid_out_at_ns = laid_out_at_ns
        # Each file counts as deleted until it is seen.
        self._changes: FileChanges = dict.fromkeys(originals)
        self._ignored: IgnoredChanges = {}
        self._bytes_left = _MAX_ADDED_BYTES + sum(len(file.content) for file in originals.values())

    def read(self, folder: Path) -> tuple[FileChanges, IgnoredChanges]:
        """Return the changes to apply and those to ignore. Call it once."""
        try:
            for entry in entries_under([folder]):
                name = Path(entry.path).relative_to(folder).as_posix()
                if entry.is_dir(follow_symlinks=False) or name in self._skipped:
                    continue
                if name in self._originals or self._may_create(name):
                    self._compare(name, entry)
        except OSError as error:
            raise MalformedError(f"it left its folder unreadable: {error.strerror}") from error
        return self._changes, self._ignored

    def _compare(self, name: str, entry: os.DirEntry[str]) -> None:
        original = self._originals.get(name)
        self._changes.pop(name, None)
        if original and self._is_untouched(entry, original):
            return
        if entry.is_symlink() or (original and original.is_link):
            if not _is_same_link(entry, original):
                self._ignored[printable(name)] = "link"
        elif entry.is_file():
            self._compare_file(name, self._read_file(entry), original)
        else:  # a pipe, a socket or a device
            self._ignored[printable(name)] = "binary"

    def _is_untouched(self, entry: os.DirEntry[str], original: File) -> bool:
        # No program can set ctime back. A renamed folder keeps its files' ctimes, so the size is checked too.
        status = entry.stat(follow_symlinks=False)
        return status.st_ctime_ns < self._laid_out_at_ns and status.st_size == len(original.content)

    def _compare_file(self, name: str, file: File, original: File | None) -> None:
        if original is None:
            if self._only_text and file.text is None:
                self._ignored[printable(name)] = "binary"
            else:
                self._changes[name] = file
            return
        if file.content != original.content:
            self._changes[name] = file
        if file.executable != original.executable:
            self._ignored[printable(name)] = "mode"

    def _read_file(self, entry: os.DirEntry[str]) -> File:
        status = entry.stat()
        self._bytes_left -= status.st_size
        if self._bytes_left < 0:
            raise MalformedError(f"it wrote more than the limit of {_MAX_ADDED_BYTES:,} bytes")
        return File(Path(entry.path).read_bytes(), executable=bool(status.st_mode & stat.S_IXUSR))


def _is_same_link(entry: os.DirEntry[str], original: File | None) -> bool:
    if not entry.is_symlink():
        return False
    target = os.fsencode(os.readlink(entry))
    return original is not None and original.is_link and original.content == target
