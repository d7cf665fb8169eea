"""The ledger folder: opening it, its locks, and closing the books of runs that died."""

import secrets
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Self

from harness.errors import ConfigError, LedgerError, TaskBusyError
from harness.ledger import runs
from harness.ledger.candidate_repo import CandidateRepo
from harness.ledger.database import Database
from harness.ledger.locks import is_locked, locked
from harness.text import digest

DATABASE = "ledger.db"
REPOSITORY = "candidates.git"
_LEAST_FREE_MB = 32


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.repository = CandidateRepo(folder / REPOSITORY)
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            # SQLite does not wait its turn when two processes switch a new file to WAL.
            with locked(folder / "locks" / "open"):
                self.database = Database(folder / DATABASE)
                self.repository.create()
                _make_private(folder)
                self.close_dead_runs()
        except (OSError, sqlite3.Error, LedgerError) as error:
            raise ConfigError(f"cannot open the ledger in {folder}: {error}") from error

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / DATABASE).is_file()

    @classmethod
    def existing(cls, folder: Path) -> Self:
        if not cls.is_in(folder):
            raise ConfigError(f"no runs yet in {folder}; start one, or name another ledger with --ledger")
        return cls(folder)

    @classmethod
    def settled(cls, folder: Path) -> Path:
        """Ready to read: its format is up to date, and the books of runs that died are closed."""
        if cls.is_in(folder):
            cls(folder).database.close()
        return folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    def holding(self, name: str) -> AbstractContextManager[int]:
        return locked(self._lock_of(name), busy="another run or schedule is working on this task")

    def is_held(self, name: str) -> bool:
        return is_locked(self._lock_of(name))

    def _lock_of(self, name: str) -> Path:
        return self.folder / "locks" / digest(name)[:16]

    @contextmanager
    def live_run(self, task: str | None, run_id: str | None = None) -> Iterator[str]:
        """That run's id, or a fresh one. While the block lasts, the run counts as alive and holds `task`."""
        folder = self.run_folder(run_id := run_id or secrets.token_hex(4))
        # Only one that is closing its books can have the run's lock, once we have its task.
        with self.holding(task) if task else nullcontext(), locked(folder / "lock"):
            (folder / "stop").unlink(missing_ok=True)
            yield run_id

    def ask_to_stop(self, run_id: str) -> None:
        """By a file and not a signal, so that it reaches another container and never a stranger."""
        with (self.run_folder(run_id) / "stop").open("a") as file:
            file.write(".")

    def times_asked_to_stop(self, run_id: str) -> int:
        with suppress(OSError):
            return (self.run_folder(run_id) / "stop").stat().st_size
        return 0

    def note_progress(self, run_id: str, phase: str | None) -> None:
        file = self.run_folder(run_id) / "progress"
        with suppress(OSError):
            file.write_text(phase) if phase else file.touch()

    def check_room(self) -> None:
        """A reservation may still fit on a disk where its reply will not."""
        try:
            free = shutil.disk_usage(self.folder).free
        except OSError as error:
            raise LedgerError(f"the ledger cannot be written: {error}") from error
        if free < _LEAST_FREE_MB << 20:
            raise LedgerError(
                f"the ledger's disk has less than {_LEAST_FREE_MB} MB free: make room, and resume"
            )

    def shrink(self) -> bool:
        """Give the space of deleted rows back to the disk, unless a run would have to wait for that."""
        if self.database.call(runs.running):
            return False
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(self.folder / DATABASE)) as db:
            db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
            return True
        return False

    def close_dead_runs(self) -> None:
        for run in self.database.call(runs.running):
            if not is_locked(lock := self.run_folder(run.id) / "lock"):
                with suppress(TaskBusyError), locked(lock, busy="it has just been resumed"):
                    self.database.call(runs.finish_dead, run.id)


def _make_private(folder: Path) -> None:
    """Close prompts and code to other users, since a clone's `ledger/` is open to all.

    The folder itself may hold more than a ledger. A group that may write there is meant to share it.
    """
    (folder / "runs").mkdir(exist_ok=True)
    for path in (*folder.glob(f"{DATABASE}*"), folder / REPOSITORY, folder / "runs"):
        with suppress(OSError):
            mode = stat.S_IMODE(path.stat().st_mode)
            closed = stat.S_IRWXO | (0 if mode & stat.S_IWGRP else stat.S_IRWXG)
            if mode & closed:
                path.chmod(mode & ~closed)
