"""The ledger's folder: its database and repository, its locks, and each run's own folder."""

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
from harness.ledger.status_files import StatusFiles
from harness.text import digest

DATABASE = "ledger.db"
REPOSITORY = "candidates.git"
_MIN_FREE_MB = 32
_BYTES_PER_MB = 1024 * 1024
_RUN_ID_BYTES = 4
_LOCK_NAME_LENGTH = 16


class Ledger:
    """A ledger that is open for writing.

    Opening one creates it if need be, updates its format, and closes the accounts of runs whose process died.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.repository = CandidateRepo(folder / REPOSITORY)
        try:
            if not folder.exists():
                folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                (folder / ".gitignore").write_text("*\n")  # it may be inside a repository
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
        """Say whether a folder holds a ledger."""
        return (folder / DATABASE).is_file()

    @classmethod
    def existing(cls, folder: Path) -> Self:
        """Open a ledger that must already exist."""
        if not cls.is_in(folder):
            raise ConfigError(f"no runs yet in {folder}; start one, or name another ledger with --ledger")
        return cls(folder)

    @classmethod
    def settled(cls, folder: Path) -> Path:
        """Open and close the ledger in `folder`, if there is one, so that it is up to date for a reader."""
        if cls.is_in(folder):
            cls(folder).database.close()
        return folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    def status_files(self, run_id: str) -> StatusFiles:
        return StatusFiles(self.run_folder(run_id))

    def holding(self, name: str) -> AbstractContextManager[int]:
        """Take the named lock for the length of a block. Raises `TaskBusyError` if it is taken."""
        return locked(self._lock_path(name), busy="another run or schedule is working on this task")

    def is_held(self, name: str) -> bool:
        """Say whether some process holds the named lock."""
        return is_locked(self._lock_path(name))

    def _lock_path(self, name: str) -> Path:
        return self.folder / "locks" / digest(name)[:_LOCK_NAME_LENGTH]

    @contextmanager
    def live_run(self, task: str | None, run_id: str | None = None) -> Iterator[str]:
        """Mark a run as alive, and hold the lock named `task`, for the length of a block.

        Yields the run's id, which is a new one unless `run_id` is given.
        """
        run_id = run_id or secrets.token_hex(_RUN_ID_BYTES)
        status = self.status_files(run_id)
        task_lock = self.holding(task) if task else nullcontext()
        # Once we hold the task, only a process that is closing the run's accounts can have the run's lock.
        # That is soon done, so we wait for it.
        with task_lock, locked(status.lock):
            status.forget_requests_to_stop()
            try:
                yield run_id
            finally:
                status.end_pulse()

    def check_room(self) -> None:
        """Raise `LedgerError` if the disk is nearly full: a reservation may fit where its reply will not."""
        try:
            free = shutil.disk_usage(self.folder).free
        except OSError as error:
            raise LedgerError(f"the ledger cannot be written: {error}") from error
        if free < _MIN_FREE_MB * _BYTES_PER_MB:
            raise LedgerError(
                f"the ledger's disk has less than {_MIN_FREE_MB} MB free: make room, and resume"
            )

    def shrink(self) -> bool:
        """Give the space of deleted rows back to the disk. Returns False if the ledger is in use."""
        if self.database.call(runs.running):
            return False
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(self.folder / DATABASE)) as db:
            db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
            return True
        return False

    def close_dead_runs(self) -> None:
        """Close the accounts of each run that is recorded as running but has no process."""
        for run in self.database.call(runs.running):
            status = self.status_files(run.id)
            if not status.is_alive():
                with suppress(TaskBusyError), locked(status.lock, busy="it has just been resumed"):
                    self.database.call(runs.finish_dead, run.id)


def _make_private(folder: Path) -> None:
    """Keep other users from reading prompts and code, since the `ledger/` of a fresh clone is open to all.

    The folder itself is left alone, since it may hold more than a ledger. A group with write access keeps
    its access, since it is meant to share the ledger.
    """
    (folder / "runs").mkdir(exist_ok=True)
    for path in (*folder.glob(f"{DATABASE}*"), folder / REPOSITORY, folder / "runs"):
        with suppress(OSError):
            mode = stat.S_IMODE(path.stat().st_mode)
            unwanted = stat.S_IRWXO
            if not mode & stat.S_IWGRP:
                unwanted |= stat.S_IRWXG
            if mode & unwanted:
                path.chmod(mode & ~unwanted)
