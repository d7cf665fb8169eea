"""Recognising a task after its folder has been moved or renamed, so that it keeps its caps and results.

harness never writes in a task's folder, so it cannot leave an id there. The ledger keeps a signature of the
folder instead.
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
from harness.paths import defining_file, existing_task, task_folder
from harness.text import say
from harness.workspace.git import is_in_repository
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
            path = folder / name
            with suppress(OSError):
                status = path.stat()
                if path.is_file() and status.st_size <= MAX_FILE_BYTES:
                    contents[name] = sha256(path.read_bytes()).hexdigest()[:16]
                    stamps.add(f"{status.st_ino}:{status.st_mtime_ns}")
        return cls(inode=folder.stat().st_ino, seen_at=seen_at, contents=contents, stamps=stamps)

    def is_same_folder(self, other: "_Signature") -> bool:
        """Whether `other` is this folder, perhaps renamed. Inodes are reused, so a file must agree too."""
        return self.inode == other.inode and not self.stamps.isdisjoint(other.stamps)

    def is_same_task(self, other: "_Signature", folder: Path) -> bool:
        """Whether `other`, found at `folder`, is this task after a move to another disk.

        Its task.toml or evaluator must be the same, and half of its files. A file that differs must have
        been edited since the task was last seen, or `folder` is only a similar task with other data.
        """
        same = {name for name, _ in self.contents.items() & other.contents.items()}
        edited = (self.contents.keys() & other.contents.keys()) - same
        if any((folder / name).stat().st_mtime < self.seen_at for name in edited):
            return False
        return defining_file(folder) in same and 2 * len(same) >= len(self.contents)


def _names_in(folder: Path) -> Iterator[str]:
    """List a task's files, starting with the one that defines it. Secret and installed files are skipped."""
    yield defining_file(folder) or ""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name for name in folders if not name.startswith((".", "__", "venv", "node_modules"))
        )
        names = (os.path.relpath(os.path.join(parent, name), folder) for name in sorted(files))
        yield from (name for name in names if name.isprintable() and not has_secret_name(name))


def known_task(ledger: Ledger, given: Path) -> Path:
    """Like `follow_move`, but raise `ConfigError` if there is no task there.

    A repository needs no task.toml, so the top of one counts, as does any folder that has had a run.
    """
    folder = task_folder(given)
    is_known = str(folder) in ledger.database.call(tasks.signatures)
    if not (os.path.lexists(folder / ".git") or (is_known and folder.is_dir())):
        existing_task(folder)
    return follow_move(ledger, folder)


def follow_move(ledger: Ledger, given: Path) -> Path:
    """Return the task's folder. If a known task has moved there, its runs, caps and notes now follow it."""
    folder = task_folder(given)
    if not (defining_file(folder) or (folder.is_dir() and is_in_repository(folder))):
        return folder
    database = ledger.database
    signature = _Signature.of(folder, time.time())
    if old_path := _moved_from(ledger, folder, signature):
        locks = (f"real:{old_path}", f"rehearsal:{old_path}", schedules.lock_name(old_path))
        if any(ledger.is_held(lock) for lock in locks):
            raise TaskBusyError(
                f"this task was moved from {old_path}, where a run or schedule is still at work"
            )
        database.call(tasks.move, old_path, str(folder))
        say(f"this task was moved from {old_path}, and keeps its caps and results")
    database.call(tasks.note, str(folder), signature.model_dump_json())
    return folder


def _moved_from(ledger: Ledger, folder: Path, now: _Signature) -> str | None:
    """The earlier path of the task that is now in `folder`, if it has moved."""
    known = ledger.database.call(tasks.signatures)

    def last_seen(path: str) -> _Signature | None:
        if stored := known[path]:
            return _Signature.model_validate_json(stored)
        # Ledger format 1 kept no signature, but each run has a copy of its task.
        copy = ledger.run_folder(ledger.database.call(tasks.latest_run, path)) / "task"
        return _Signature.of(copy, seen_at=0) if copy.is_dir() else None

    here_before = last_seen(str(folder)) if str(folder) in known else None
    if here_before and here_before.is_same_folder(now):
        return None
    was_here_already = here_before and here_before.is_same_task(now, folder)
    moved_across_disks = None
    for path in known:
        before = None if path == str(folder) else last_seen(path)
        if before is None:
            continue
        still_exists = os.path.realpath(path) == path and bool(defining_file(Path(path)))
        if before.is_same_folder(now) and not (still_exists and os.path.samefile(path, folder)):
            return path
        if not still_exists and not was_here_already and before.is_same_task(now, folder):
            moved_across_disks = path
    return moved_across_disks
