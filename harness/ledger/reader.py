"""Read-only access to a ledger. A reader writes nothing, and takes no lock that a run could wait on."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger import schema
from harness.ledger.candidate_repo import CandidateRepo
from harness.ledger.runs import DIED, RunRow
from harness.ledger.status_files import StatusFiles
from harness.ledger.store import DATABASE, REPOSITORY, Ledger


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

    def status_files(self, run_id: str) -> StatusFiles:
        return StatusFiles(self.run_folder(run_id))

    def with_true_status(self, run: RunRow) -> RunRow:
        """Show a run as interrupted if its process has died, since a reader cannot record that."""
        status = self.status_files(run.id)
        if run.status != "running" or status.is_alive():
            return run
        seconds = max((status.last_pulse() or 0) - (run.resumed_at or run.started_at), 0)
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
