"""A tree of files that is written to disk once, and restored after each command that has run in it.

Commands are not trusted. What one has touched is known by its inode and ctime, which the kernel sets at every
change and no program can set back. Nothing that was touched is used again: a file is written anew, and a
folder is made anew around its untouched entries, so that no mode, flag or attribute of it lasts either.
"""

import itertools
import mmap
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from harness.files import File
from harness.sandbox.execution import MEGABYTE, DiskUsage
from harness.sandbox.scratch import entries_under, remove, scratch_root

BACKDATED_NS = 946_684_800 * 10**9  # the year 2000, since a zip file cannot hold a date before 1980
OLDER_THAN_ANY_SOURCE_NS = BACKDATED_NS - 86_400 * 10**9
_CLOCK_POLL_SECONDS = 0.001


class Entry(NamedTuple):
    """What belongs at one path of a tree."""

    source: File | Path | None
    """A file in memory, a regular file to copy, or None for a folder that is kept though it is empty."""
    mtime_ns: int = BACKDATED_NS


Entries = Mapping[str, Entry]
"""Entries by their path from the tree's root."""


class Written(NamedTuple):
    """A file, link or folder that a command made or rewrote."""

    name: str
    path: str
    """Where it is now, in the trash."""
    status: os.stat_result


_Stamp = tuple[int, int, int]
"""An inode's number, ctime and size."""


class Tree:
    """The entries of `base` on disk, with others laid over them. A command may write anywhere in its folders.

    Call `lay` before each command, and `sweep` after it. After an `OSError`, the tree is of no more use.
    """

    def __init__(self, root: Path, base: Entries) -> None:
        """`root` is an empty folder, which no command may write."""
        self.root = root
        self._prefix = f"{root}/"
        self._trash = root / "trash"
        self._base = base
        self._laid_over: Entries = {}
        self._missing = set(base)
        self._entries: dict[str, Entry] = {}
        self._children: dict[str, set[str]] = {"": set()}
        """For each folder, the paths of what is in it."""
        self._stamps: dict[str, _Stamp] = {}
        self._unstamped: set[str] = set()
        """What we have changed ourselves since its stamp was taken."""
        self._trashed: dict[str, str] = {}
        self._swept_dates: dict[str, int] = {}

    @property
    def usage(self) -> DiskUsage:
        return DiskUsage(bytes=sum(size for _, _, size in self._stamps.values()), entries=len(self._stamps))

    def lay(self, over: Entries) -> None:
        """Make the tree `base` with `over` on top of it, writing only what differs."""
        self.empty_trash()
        for name in self._laid_over.keys() - over.keys():
            self._take_away(name)
        missing, self._missing = self._missing - over.keys(), set()
        for name in sorted(missing):
            self._put(name, self._base[name])
        for name, entry in over.items():
            if self._entries.get(name) != entry:
                self._put(name, entry)
        self._laid_over = over
        self._take_stamps()
        _wait_for_tick(self.root / "clock")

    def sweep(self) -> None:
        """Move all that the last command made or touched to the trash."""
        touched = self._find_touched()
        self._swept_dates = {name: self._entries[name].mtime_ns for name in touched & self._entries.keys()}
        if touched:
            self._trash.mkdir()
        # Outer paths come first, so that no link which has replaced a folder is followed.
        for name in sorted(touched):
            if name not in self._stamps:
                continue
            if name in self._children and _open_up(self._prefix + name):
                self._renew_folder(name, touched)
            else:
                self._move_to_trash(name)
                self._forget(name)

    def written(self) -> Iterator[Written]:
        """Yield what the last command wrote, from the trash. Raises `OSError` if it left that unreadable."""
        for name, path in self._trashed.items():
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                paths = (entry.path for entry in entries_under([Path(path)]))
                found = (Written(name + inner.removeprefix(path), inner, os.lstat(inner)) for inner in paths)
                yield from filter(self._has_new_date, found)
            elif self._has_new_date(file := Written(name, path, status)):
                yield file

    def empty_trash(self) -> None:
        self._trashed = {}
        remove(self._trash)

    def _has_new_date(self, written: Written) -> bool:
        return written.status.st_mtime_ns != self._swept_dates.get(written.name)

    def _find_touched(self) -> set[str]:
        touched = set()
        root = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name, stamp in self._stamps.items():
                try:
                    status = os.lstat(name, dir_fd=root)
                except OSError:
                    touched.add(name)
                    continue
                if (status.st_ino, status.st_ctime_ns, status.st_size) != stamp:
                    touched.add(name)
        finally:
            os.close(root)
        if not _ctime_shows_mapped_writes(scratch_root()):
            untouched = self._entries.keys() - touched
            touched.update(name for name in untouched if not _holds(self._prefix + name, self._entries[name]))
        return touched

    def _renew_folder(self, name: str, touched: set[str]) -> None:
        """Replace a folder by a new one with the same untouched files. Its folders have their own turn."""
        old_folder = self._move_to_trash(name)
        os.mkdir(self._prefix + name)
        self._unstamped.add(name)
        for child in list(self._children[name]):
            old_path = old_folder + child.removeprefix(name)
            if child not in touched or (child in self._children and _open_up(old_path)):
                os.rename(old_path, self._prefix + child)
                self._unstamped.add(child)
            else:
                self._forget(child)

    def _move_to_trash(self, name: str) -> str:
        path = f"{self._trash}/{len(self._trashed)}"
        self._unstamped.add(_parent_of(name))
        with suppress(FileNotFoundError):
            os.rename(self._prefix + name, path)
            self._trashed[name] = path
        return path

    def _put(self, name: str, entry: Entry) -> None:
        if entry.source is None:
            self._make_folder(name)
        else:
            self._make_folder(_parent_of(name))
            self._delete(name)
            if not _write(self._prefix + name, entry.source, entry.mtime_ns):
                return
            self._add(name)
        self._entries[name] = entry
        self._missing.discard(name)

    def _make_folder(self, name: str) -> None:
        if name not in self._children:
            self._make_folder(_parent_of(name))
            self._delete(name)
            os.mkdir(self._prefix + name)
            self._children[name] = set()
            self._add(name)

    def _add(self, name: str) -> None:
        parent = _parent_of(name)
        self._children[parent].add(name)
        self._unstamped.update((name, parent))

    def _take_away(self, name: str) -> None:
        """Remove an entry that was laid over the base, and the folders that were there only for it."""
        if name not in self._children:
            self._delete(name)
        self._entries.pop(name, None)
        if name in self._base:
            self._missing.add(name)
            return
        while name:
            if self._children.get(name) == set() and name not in self._entries:
                self._delete(name)
            name = _parent_of(name)

    def _delete(self, name: str) -> None:
        if name in self._children:
            shutil.rmtree(self._prefix + name)
        elif name in self._entries:
            os.unlink(self._prefix + name)
        else:
            return
        self._forget(name)

    def _forget(self, name: str) -> None:
        """Note that a path is gone, with all that was under it."""
        parent = _parent_of(name)
        self._children[parent].discard(name)
        self._unstamped.add(parent)
        pending = [name]
        while pending:
            gone = pending.pop()
            pending += self._children.pop(gone, ())
            self._entries.pop(gone, None)
            self._stamps.pop(gone, None)
            self._unstamped.discard(gone)
            if gone in self._base:
                self._missing.add(gone)

    def _take_stamps(self) -> None:
        for name in self._unstamped - {""}:
            if name in self._children:  # so that its date tells nothing of earlier commands
                os.utime(self._prefix + name, ns=(BACKDATED_NS, BACKDATED_NS))
            status = os.lstat(self._prefix + name)
            self._stamps[name] = (status.st_ino, status.st_ctime_ns, status.st_size)
        self._unstamped.clear()


def _parent_of(name: str) -> str:
    return name.rpartition("/")[0]


def _open_up(path: str) -> bool:
    """If a path is a real folder, give us back the right to read and move it."""
    try:
        is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
    except FileNotFoundError:
        return False
    if is_folder:
        os.chmod(path, stat.S_IRWXU)
    return is_folder


def _write(path: str, source: File | Path, mtime_ns: int) -> bool:
    """Write a new file. False if its source is gone, as a file of the user's build folder may be."""
    if isinstance(source, Path):
        try:
            executable = bool(source.stat().st_mode & stat.S_IXUSR)
            shutil.copyfile(source, path)
        except (FileNotFoundError, PermissionError):
            return False
        os.chmod(path, 0o755 if executable else 0o644)
    elif source.is_link:
        os.symlink(os.fsdecode(source.content), path)
    else:
        with open(path, "xb") as file:
            file.write(source.content)
            os.fchmod(file.fileno(), 0o755 if source.executable else 0o644)
    os.utime(path, ns=(mtime_ns, mtime_ns), follow_symlinks=False)
    return True


def _wait_for_tick(clock: Path) -> None:
    """Wait until the disk's clock has moved on, so that any later change gives a file another ctime."""
    clock.touch()
    before = clock.stat().st_ctime_ns
    for attempt in itertools.count():
        if attempt:
            time.sleep(_CLOCK_POLL_SECONDS)
        os.utime(clock)
        if clock.stat().st_ctime_ns != before:
            return


@cache
def _ctime_shows_mapped_writes(folder: Path) -> bool:
    """Whether a write through `mmap` changes a file's ctime here. On tmpfs it may not."""
    with tempfile.TemporaryDirectory(dir=folder) as probe, open(Path(probe, "file"), "w+b", 0) as file:
        file.write(b"0")
        before = os.fstat(file.fileno()).st_ctime_ns
        _wait_for_tick(Path(probe, "clock"))
        try:
            with mmap.mmap(file.fileno(), 1) as mapped:
                mapped[0] = mapped[0] + 1
        except OSError:
            return False
        return os.fstat(file.fileno()).st_ctime_ns != before


def _holds(path: str, entry: Entry) -> bool:
    """Whether a file still has the content of its entry."""
    source = entry.source
    if source is None or (isinstance(source, File) and source.is_link):
        return True
    try:
        with _open_unnoticed(path) as file:
            if isinstance(source, File):
                return file.read() == source.content
            with source.open("rb") as original:
                while chunk := original.read(MEGABYTE):
                    if file.read(MEGABYTE) != chunk:
                        return False
                return True
    except OSError:
        return False


def _open_unnoticed(path: str) -> BinaryIO:
    """Open a file and leave its access time, which tells whether a command has read it."""
    return open(os.open(path, os.O_RDONLY | getattr(os, "O_NOATIME", 0)), "rb")
