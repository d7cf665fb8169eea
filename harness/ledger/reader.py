"""Reading a ledger as it stands at one moment, with no write and no lock that a run could wait on."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger import schema
from harness.ledger.candidate_repo import CandidateRepo
from harness.ledger.locks import is_locked
from harness.ledger.store import DATABASE, REPOSITORY, Ledger


@dataclass(frozen=True)
class LedgerReader:
    db: sqlite3.Connection
    folder: Path

    @property
    def repository(self) -> CandidateRepo:
        return CandidateRepo(self.folder / REPOSITORY)

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    def is_alive(self, run_id: str) -> bool:
        return is_locked(self.run_folder(run_id) / "lock")


@contextmanager
def reading(folder: Path) -> Iterator[LedgerReader]:
    """One that is not there yet reads as empty."""
    there = Ledger.is_in(folder)
    try:
        address = f"{(folder / DATABASE).as_uri()}?mode=ro" if there else ":memory:"
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            db.execute("BEGIN")
            schema.migrate(db)  # of one that is up to date, this only checks the version
            yield LedgerReader(db, folder)
    except sqlite3.Error as error:
        raise ConfigError(f"cannot read the ledger in {folder}: {error}") from error
