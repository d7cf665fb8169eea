"""A short summary of one run, which stays valid after the ledger is closed."""

import sqlite3
from dataclasses import dataclass
from typing import Self

from harness.ledger.accounts import Cap
from harness.ledger.approvals import Approval
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope
from harness.ledger.totals import FailureCount, Spend
from harness.ledger.unmetered import UnmeteredUsage
from harness.reports.views.report import ScopeView
from harness.reports.views.result import ResultFields, SearchResult, result_fields


class RunResultFields(ResultFields):
    """A run's result and counts, under the names that the JSON and the Python API share."""

    candidates: int
    promoted: int
    unmetered_calls: int


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    """A copy of the main facts in one run's `ScopeView`."""

    run: RunRow
    cap: Cap
    spend: list[Spend]
    """By role."""
    unmetered: list[UnmeteredUsage]
    failures: list[FailureCount]
    leaders: list[Candidate]
    statuses: dict[CandidateStatus, int]
    pending_approvals: list[Approval]
    result: SearchResult | None
    """None until the run has a baseline."""

    @classmethod
    def from_view(cls, view: ScopeView) -> Self:
        """Copy the facts from a view whose scope is a single run."""
        run = view.run
        assert run
        return cls(
            run=run,
            cap=view.run_cap,
            spend=view.spend.by("role"),
            unmetered=view.spend.unmetered,
            failures=view.failures,
            leaders=view.search.leaders.get(run.task, []),
            statuses=view.search.statuses,
            pending_approvals=view.pending_approvals,
            result=view.search.results.get(run.task),
        )

    @property
    def rehearsal(self) -> bool:
        return self.run.book == "rehearsal"

    @property
    def scores(self) -> tuple[float | None, float | None]:
        """The baseline's score and the best score."""
        if self.result is None:
            return None, None
        return self.result.baseline_score, self.result.best.score

    @property
    def results(self) -> RunResultFields:
        return {
            **result_fields(self.result),
            "candidates": sum(self.statuses.values()),
            "promoted": self.statuses.get(CandidateStatus.PROMOTED, 0),
            "unmetered_calls": sum(usage.calls for usage in self.unmetered),
        }


def summarise(db: sqlite3.Connection, run_id: str) -> RunSummary:
    """Read the summary of a run, which must exist."""
    return RunSummary.from_view(ScopeView(db, Scope(run_id=run_id)))
