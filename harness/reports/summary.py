"""What the ledger says of one run, or of all of them."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

from harness.ledger import accounts, approvals, candidates, contributions, runs, totals
from harness.ledger.accounts import Cap
from harness.ledger.approvals import Approval
from harness.ledger.candidates import Candidate, Fate
from harness.ledger.contributions import Contribution
from harness.ledger.runs import Run
from harness.ledger.totals import FailureCount, Grouping, Spend
from harness.ledger.unmetered import Tally, tallies


@dataclass(frozen=True)
class RunSummary:
    run: Run
    folder: Path
    cap: Cap
    by: Grouping
    spend: list[Spend]
    leaders: list[Candidate]
    fates: dict[Fate, int]
    failures: list[FailureCount]
    unmetered: list[Tally]
    requests: list[Approval]
    """Those that wait for an answer."""
    contributions: dict[str, Contribution]
    by_role: list[Spend]

    @property
    def rehearsal(self) -> bool:
        return self.run.book == "rehearsal"

    def cost_of(self, role: str) -> int:
        return sum(row.cost for row in self.by_role if row.key == role)

    @property
    def scores(self) -> tuple[float | None, float | None]:
        """The baseline's and the best."""
        return (self.leaders[0].score, self.leaders[-1].score) if self.leaders else (None, None)


@dataclass(frozen=True)
class LedgerSummary:
    by: Grouping
    real: list[Spend]
    rehearsed: list[Spend]
    unmetered: list[Tally]


def summarise(db: sqlite3.Connection, run_id: str, folder: Path, by: Grouping = "role") -> RunSummary:
    run = runs.find(db, run_id)
    assert run
    cap, spend = accounts.read_cap(db, accounts.run_cap_id(run_id)), totals.spend(db, by, run.book, run_id)
    leaders, fates = candidates.leaders(db, run_id), candidates.count_fates(db, run_id)
    failures, requests = totals.failures(db, run_id), approvals.pending(db, run_id)
    roles = (contributions.by_role(db, run_id), totals.spend(db, "role", run.book, run_id))
    return RunSummary(
        run, folder, cap, by, spend, leaders, fates, failures, tallies(db, run_id), requests, *roles
    )


def summarise_all(db: sqlite3.Connection, by: Grouping) -> LedgerSummary:
    return LedgerSummary(by, totals.spend(db, by, "real"), totals.spend(db, by, "rehearsal"), tallies(db))
