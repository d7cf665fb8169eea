"""All the facts of a report: what the ledger says of a run, a task, a period, or everything."""

import sqlite3
from dataclasses import replace
from functools import cached_property

from harness.ledger import accounts, approvals, corrections, notes, steps, totals, waits
from harness.ledger.accounts import Cap
from harness.ledger.approvals import Approval
from harness.ledger.notes import Note
from harness.ledger.reader import LedgerReader
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope, runs_in
from harness.ledger.totals import FailureCount, FallbackCount, Grouping, Spend
from harness.ledger.waits import Wait
from harness.reports.views.candidate import CandidateDetail, read_candidate_detail
from harness.reports.views.contributions import (
    ProposerStats,
    RoleContribution,
    proposer_stats,
    role_contributions,
)
from harness.reports.views.engineers import EngineerStats, read_engineers
from harness.reports.views.search import SearchView
from harness.reports.views.spend import SpendView

_MAX_DETAILED_PROMOTIONS = 200
_MAX_DETAILED_PROMOTIONS_ACROSS_TASKS = 10


class ScopeView:
    """What the database holds on a scope. Both `Report` and `RunSummary` get their facts from here.

    Each fact is queried when it is first asked for, so a view must not outlive its connection.
    """

    def __init__(self, db: sqlite3.Connection, scope: Scope) -> None:
        self._db = db
        self.scope = scope
        self.runs = runs_in(db, scope)
        """Oldest first."""
        self.spend = SpendView(db, scope)
        self.search = SearchView(db, scope, self.runs)

    @property
    def run(self) -> RunRow | None:
        """The run, if the scope is a single run."""
        return self.runs[0] if self.scope.run_id else None

    @property
    def rehearsal(self) -> bool:
        return self.scope.mode == "rehearsal"

    @cached_property
    def run_cap(self) -> Cap:
        """The run's own cap. The scope must be a single run."""
        assert self.scope.run_id
        return accounts.read_cap(self._db, accounts.run_cap_id(self.scope.run_id))

    @cached_property
    def cap_limit(self) -> int | None:
        """The most that the scope's runs may spend. None for a period, which has no cap of its own."""
        if self.run:
            return self.run_cap.limit
        return totals.sum_of_caps(self._db, self.scope) if self.scope.since is None else None

    @cached_property
    def pending_approvals(self) -> list[Approval]:
        """The requests that wait for the user's answer. They are listed only for a single run."""
        return approvals.pending(self._db, self.run.id) if self.run else []

    @cached_property
    def steering_notes(self) -> list[Note]:
        return notes.in_scope(self._db, self.scope)

    @cached_property
    def failures(self) -> list[FailureCount]:
        return totals.failures(self._db, self.scope)

    @cached_property
    def fallbacks(self) -> list[FallbackCount]:
        return totals.fallbacks(self._db, self.scope)

    @cached_property
    def waits(self) -> list[Wait]:
        return waits.in_scope(self._db, self.scope)

    @property
    def current_waits(self) -> list[Wait]:
        """The waits that are going on. One that a dead process left open is not."""
        running = {run.id for run in self.runs if run.status == "running"}
        return [wait for wait in self.waits if wait.outcome is None and wait.run_id in running]

    @cached_property
    def contributions(self) -> dict[str, RoleContribution]:
        """What each role cost and did.

        Decisions are counted only for a single run, since each answer has to be read.
        """
        answers = steps.answers_in_run(self._db, self.run.id) if self.run else ()
        return role_contributions(groups=self.search.groups, spend=self.spend, answers=answers)

    @cached_property
    def proposers(self) -> list[ProposerStats]:
        return proposer_stats(groups=self.search.groups, spend=self.spend)

    @cached_property
    def engineers(self) -> list[EngineerStats]:
        return read_engineers(self._db, self.scope, self.runs, search=self.search, spend=self.spend)

    @property
    def can_be_reconciled(self) -> bool:
        """Whether the provider could be asked for the true cost of some call that is assumed."""
        run_ids = {run.id for run in self.runs}
        return any(
            call.generation_id and call.run_id in run_ids for call in corrections.assumed_calls(self._db)
        )


class Report(ScopeView):
    """A scope's facts, with those that need the ledger's folder too: which runs are alive, and diffs."""

    def __init__(self, reader: LedgerReader, scope: Scope, grouping: Grouping = "role") -> None:
        super().__init__(reader.db, scope)
        self.reader = reader
        self.grouping = grouping
        """What each row of the main table of spending stands for."""
        self.runs = [reader.with_true_status(run) for run in self.runs]

    @property
    def spend_rows(self) -> list[Spend]:
        return self.spend.by(self.grouping)

    @cached_property
    def rehearsal_spend_rows(self) -> list[Spend]:
        """The simulated spending of the same task or period, which a report of real runs shows apart."""
        if self.run or self.rehearsal:
            return []
        return SpendView(self._db, replace(self.scope, mode="rehearsal")).by(self.grouping)

    def latest_runs(self, limit: int) -> list[RunRow]:
        """List the latest runs of the same task or period, real or rehearsed, the latest first."""
        rehearsals = [] if self.rehearsal else runs_in(self._db, replace(self.scope, mode="rehearsal"))
        runs = sorted([*self.runs, *rehearsals], key=lambda run: run.started_at, reverse=True)
        return [self.reader.with_true_status(run) for run in runs[:limit]]

    def promotion_details(self, limit: int = _MAX_DETAILED_PROMOTIONS) -> list[CandidateDetail]:
        """Read the evidence for the latest promotions, oldest first."""
        if not (self.scope.run_id or self.scope.task):
            limit = min(limit, _MAX_DETAILED_PROMOTIONS_ACROSS_TASKS)
        latest = self.search.promotions[-limit:]
        return [read_candidate_detail(self.reader, candidate) for candidate in latest]
