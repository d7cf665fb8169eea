"""How one run stands."""

import sqlite3
from dataclasses import dataclass
from typing import Any

from harness.ledger import accounts, approvals, candidates, runs, totals
from harness.ledger.accounts import Cap
from harness.ledger.approvals import Approval
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope
from harness.ledger.totals import FailureCount, Spend
from harness.ledger.unmetered import Tally, tallies
from harness.reports.result import NO_RESULT, Result, result_of


@dataclass(frozen=True)
class RunSummary:
    run: RunRow
    cap: Cap
    spend: list[Spend]
    leaders: list[Candidate]
    fates: dict[CandidateStatus, int]
    failures: list[FailureCount]
    unmetered: list[Tally]
    requests: list[Approval]
    """Those that wait for an answer."""
    result: Result | None
    """None until it has a baseline."""

    @property
    def rehearsal(self) -> bool:
        return self.run.book == "rehearsal"

    @property
    def scores(self) -> tuple[float | None, float | None]:
        """The baseline's and the best."""
        return (self.result.baseline_score, self.result.best.score) if self.result else (None, None)

    @property
    def results(self) -> dict[str, Any]:
        """By the names that the JSON and the Python API share."""
        return {
            **(self.result.as_json() if self.result else NO_RESULT),
            "candidates": sum(self.fates.values()),
            "promoted": self.fates.get(CandidateStatus.PROMOTED, 0),
            "unmetered_calls": sum(tally.calls for tally in self.unmetered),
        }


def summarise(db: sqlite3.Connection, run_id: str) -> RunSummary:
    run = runs.find(db, run_id)
    scope = Scope(run_id)
    assert run
    leaders = candidates.leaders(db, run_id)
    return RunSummary(
        run,
        accounts.read_cap(db, accounts.run_cap_id(run_id)),
        totals.spend(db, scope, "role"),
        leaders,
        candidates.count_fates(db, run_id),
        totals.failures(db, scope),
        tallies(db, scope),
        approvals.pending(db, run_id),
        result_of(db, leaders) if leaders else None,
    )
