"""A file held in memory, and writing such files to disk."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class File:
    """The content and mode of one file."""

    content: bytes
    executable: bool = False
    is_link: bool = False
    """For a symbolic link, `content` is the path that it points to."""

    @cached_property
    def sha256(self) -> bytes:
        """The hash of the content. It is kept, since most of a large program's files never change."""
        return hashlib.sha256(self.content).digest()

    @property
    def text(self) -> str | None:
        """The content with plain line feeds. None for a binary file or a link."""
        if self.is_link or b"\0" in self.content:
            return None
        try:
            return self.content.decode("utf-8-sig").replace("\r\n", "\n")
        except UnicodeDecodeError:
            return None


Files = Mapping[str, File]
"""Files by their path from some folder."""


def write_files(folder: Path, files: Files, durably: bool = False) -> None:
    """Write files below `folder`. With `durably`, they and their folders have reached the disk on return."""
    for name, file in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.is_link:
            path.unlink(missing_ok=True)
            path.symlink_to(os.fsdecode(file.content))
        else:
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)
    if durably:
        for part in {part for name in files for part in (Path(name), *Path(name).parents)}:
            _sync(folder / part)


def changed_names(before: Files, after: Files) -> list[str]:
    """The files that were added, deleted or given other content."""
    return sorted(name for name in {*before, *after} if content_of(before, name) != content_of(after, name))


def content_of(files: Files, name: str) -> bytes | None:
    """The content of that file, or None if there is no such file."""
    return files[name].content if name in files else None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
