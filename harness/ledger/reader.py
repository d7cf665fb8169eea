"""Read-only access to a ledger. A reader writes nothing, and takes no lock that a run could wait on."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger import schema
from harness.ledger.candidate_repo import CandidateRepo
from harness.ledger.locks import is_locked
from harness.ledger.runs import DIED, RunRow
from harness.ledger.store import DATABASE, PULSE, REPOSITORY, Ledger


@dataclass(frozen=True)
class LedgerReader:
    """A ledger whose database is seen as it stood at one moment."""

    db: sqlite3.Connection
    folder: Path

    @property
    def repository(self) -> CandidateRepo:
        return CandidateRepo(self.folder / REPOSITORY)

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    def is_alive(self, run_id: str) -> bool:
        """Say whether some process is working on a run now."""
        return is_locked(self.run_folder(run_id) / "lock")

    def is_stopping(self, run_id: str) -> bool:
        """Say whether a run has been asked to stop since it last started."""
        return (self.run_folder(run_id) / "stop").exists()

    def last_pulse(self, run_id: str) -> float | None:
        """Return when a run's event loop last showed that it turns. None if it has not, or has ended."""
        with suppress(OSError):
            return (self.run_folder(run_id) / PULSE).stat().st_mtime
        return None

    def with_true_status(self, run: RunRow) -> RunRow:
        """Show a run as interrupted if its process has died, since a reader cannot record that."""
        if run.status != "running" or self.is_alive(run.id):
            return run
        seconds = max((self.last_pulse(run.id) or 0) - (run.resumed_at or run.started_at), 0)
        return replace(run, status="interrupted", stop_reason=DIED, seconds=run.seconds + seconds)


@contextmanager
def reading(folder: Path) -> Iterator[LedgerReader]:
    """Open the ledger in `folder` for reading. A ledger that does not exist yet reads as empty."""
    exists = Ledger.is_in(folder)
    try:
        address = f"{(folder / DATABASE).as_uri()}?mode=ro" if exists else ":memory:"
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            db.execute("BEGIN")
            schema.migrate(db)  # for a database that is up to date, this only checks the version
            yield LedgerReader(db, folder)
    except sqlite3.Error as error:
        raise ConfigError(f"cannot read the ledger in {folder}: {error}") from error
