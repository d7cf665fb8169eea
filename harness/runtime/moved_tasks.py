"""Knowing a task again after its folder has been moved or renamed.

A task's folder is never written, so it is known by a signature that the ledger keeps.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from harness.config import MAX_FILE_BYTES
from harness.errors import TaskBusyError
from harness.ledger import schedules, tasks
from harness.ledger.store import Ledger
from harness.paths import defining_file, task_folder
from harness.text import say
from harness.workspace.secret_files import has_secret_name

_MOST_FILES = 100


class _Signature(BaseModel):
    """What a task's folder looks like, by its first few files."""

    inode: int
    seen_at: float
    contents: dict[str, str]
    """A hash of each file, by its path."""
    stamps: set[str]
    """Each file's inode and time of change, which a rename keeps and nothing else does."""

    @classmethod
    def of(cls, folder: Path, seen_at: float) -> Self:
        contents = {}
        stamps = set()
        for name in islice(_names_in(folder), _MOST_FILES):
            with suppress(OSError):
                if (path := folder / name).is_file() and (status := path.stat()).st_size <= MAX_FILE_BYTES:
                    contents[name] = sha256(path.read_bytes()).hexdigest()[:16]
                    stamps.add(f"{status.st_ino}:{status.st_mtime_ns}")
        return cls(inode=folder.stat().st_ino, seen_at=seen_at, contents=contents, stamps=stamps)

    def is_same_folder(self, other: "_Signature") -> bool:
        """A new folder may be given a deleted one's inode, so a file must agree too."""
        return self.inode == other.inode and not self.stamps.isdisjoint(other.stamps)

    def is_same_task(self, other: "_Signature", folder: Path) -> bool:
        """For a move to another disk: its task.toml or evaluator is the same, and half of its files.

        The rest must have been edited since it was seen, or `folder` is a sibling with other data.
        """
        same = {name for name, _ in self.contents.items() & other.contents.items()}
        edited = (self.contents.keys() & other.contents.keys()) - same
        if any((folder / name).stat().st_mtime < self.seen_at for name in edited):
            return False
        return defining_file(folder) in same and 2 * len(same) >= len(self.contents)


def _names_in(folder: Path) -> Iterator[str]:
    """The file that defines the task first, and no secret or installed one."""
    yield defining_file(folder) or ""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name for name in folders if not name.startswith((".", "__", "venv", "node_modules"))
        )
        names = (os.path.relpath(os.path.join(parent, name), folder) for name in sorted(files))
        yield from (name for name in names if name.isprintable() and not has_secret_name(name))


def follow_move(ledger: Ledger, given: Path) -> Path:
    """Give the task's folder. If a known task has moved there, its runs, caps and notes now follow it."""
    folder = task_folder(given)
    call = ledger.database.call
    if not defining_file(folder):
        return folder
    now = _Signature.of(folder, time.time())
    if old := _moved_from(ledger, folder, now, call(tasks.signatures)):
        if any(map(ledger.is_held, (f"real:{old}", f"rehearsal:{old}", schedules.lock_name(old)))):
            raise TaskBusyError(f"this task was moved from {old}, where a run or schedule is still at work")
        call(tasks.move, old, str(folder))
        say(f"this task was moved from {old}, and keeps its caps and results")
    call(tasks.note, str(folder), now.model_dump_json())
    return folder


def _moved_from(ledger: Ledger, folder: Path, now: _Signature, known: dict[str, str | None]) -> str | None:
    def last_seen(path: str) -> _Signature | None:
        if stored := known[path]:
            return _Signature.model_validate_json(stored)
        copy = ledger.run_folder(ledger.database.call(tasks.latest_run, path)) / "task"
        return _Signature.of(copy, seen_at=0) if copy.is_dir() else None

    own = last_seen(str(folder)) if str(folder) in known else None
    if own and own.is_same_folder(now):
        return None
    is_known_here = own and own.is_same_task(now, folder)
    alike = None
    for path in known:
        if path == str(folder) or not (before := last_seen(path)):
            continue
        is_there = os.path.realpath(path) == path and bool(defining_file(Path(path)))
        if before.is_same_folder(now) and not (is_there and os.path.samefile(path, folder)):
            return path
        if not is_there and not is_known_here and before.is_same_task(now, folder):
            alike = path
    return alike
