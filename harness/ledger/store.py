"""The ledger folder: opening it, its locks, and closing the books of runs that died."""

import fcntl
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Self

from harness.errors import ConfigError, TaskBusyError
from harness.ledger import runs
from harness.ledger.database import Database
from harness.ledger.repository import Repository
from harness.text import digest

_DATABASE = "ledger.db"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.repository = Repository(folder / "candidates.git")
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            # SQLite does not wait its turn when two processes switch a new file to WAL.
            with _locked(folder / "locks" / "open", wait=True):
                self.database = Database(folder / _DATABASE)
                self.repository.create()
                self._close_dead_runs()
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(f"cannot open the ledger in {folder}: {error}") from error

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / _DATABASE).is_file()

    @classmethod
    def existing(cls, folder: Path) -> Self:
        if not cls.is_in(folder):
            raise ConfigError(f"no runs yet in {folder}; start one, or name another ledger with --ledger")
        return cls(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    @contextmanager
    def new_run(self, task: str | None) -> Iterator[str]:
        """A fresh run id. For as long as the block lasts, the run counts as alive and holds `task`."""
        run_id = secrets.token_hex(4)
        holding = _locked(self.folder / "locks" / digest(task)[:16]) if task else nullcontext()
        with holding, _locked(self.run_folder(run_id) / "lock"):
            yield run_id

    def _close_dead_runs(self) -> None:
        for run_id in self.database.submit(runs.unfinished).result():
            with suppress(TaskBusyError), _locked(self.run_folder(run_id) / "lock"):
                reason = "its process died; calls then in flight are charged as assumed"
                self.database.submit(runs.finish, run_id, "interrupted", reason).result()


@contextmanager
def _locked(path: Path, wait: bool = False) -> Iterator[None]:
    """The kernel drops the lock when its holder dies, so there is no stale one to clear."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise TaskBusyError("another run is working on this task") from None
        yield
