"""The candidates of a scope: which of them led, and what became of the rest."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from harness.ledger import campaign, candidates, outcomes, rebuilds
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.outcomes import CandidateGroup
from harness.ledger.rebuilds import RebuildTotals
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope
from harness.reports.views.result import SearchResult, read_result


class SearchView:
    """The search's results in a scope. Each fact is queried when it is first asked for."""

    def __init__(self, db: sqlite3.Connection, scope: Scope, runs: Sequence[RunRow]) -> None:
        self._db = db
        self._scope = scope
        self._research_runs = [run for run in runs if run.kind == "research"]

    @cached_property
    def leaders(self) -> dict[str, list[Candidate]]:
        """For each task that has a score: its leader at the start, and each comparable leader since."""
        if self._scope.run_id:
            return {run.task: leaders for run, leaders in self._leaders_of_runs if leaders}

        runs_by_task = defaultdict[str, list[RunRow]](list)
        for run in self._research_runs:
            runs_by_task[run.task].append(run)
        leaders_by_task = {}
        for task, task_runs in runs_by_task.items():
            if leaders := campaign.succession(self._db, task_runs):
                # The last one from before the period is where the task stood when the period began.
                earlier_count = sum(self._led_before_period(leader) for leader in leaders)
                leaders_by_task[task] = leaders[max(earlier_count - 1, 0) :]
        return leaders_by_task

    @property
    def sole_task_leaders(self) -> list[Candidate]:
        """The leaders, if exactly one task has a score. Otherwise empty."""
        return next(iter(self.leaders.values())) if len(self.leaders) == 1 else []

    @cached_property
    def results(self) -> dict[str, SearchResult]:
        """The result of each task that has a score."""
        return {task: read_result(self._db, leaders) for task, leaders in self.leaders.items()}

    def rebuilds(self, task: str) -> RebuildTotals | None:
        """What the rebuilds of a task's runs took and bought. None if there were none."""
        return rebuilds.totals(self._db, [run.id for run in self._research_runs if run.task == task])

    def omits_earlier_runs(self, task: str) -> bool:
        """Say whether `leaders` leaves out runs, since the user changed the task's scorer or program."""
        best = self.leaders[task][-1]
        return any(
            run.task == task and not campaign.are_comparable(leader, best)
            for run, leader in self._leaders_in_period
        )

    @cached_property
    def promotions(self) -> list[Candidate]:
        """The promotions that still stand, oldest first."""
        leaders = [leader for _, leader in self._leaders_in_period]
        promoted = [leader for leader in leaders if leader.status == CandidateStatus.PROMOTED]
        return sorted(promoted, key=lambda candidate: candidate.ended_at or 0)

    @cached_property
    def groups(self) -> list[CandidateGroup]:
        return outcomes.candidate_groups(self._db, self._scope)

    @cached_property
    def statuses(self) -> dict[CandidateStatus, int]:
        """How many candidates have each status, in the order of the loop. Statuses with none are left out."""
        counts = Counter[CandidateStatus]()
        for group in self.groups:
            counts[group.status] += group.count
        return {status: counts[status] for status in CandidateStatus if counts[status]}

    @cached_property
    def funnel(self) -> dict[str, int]:
        """How many candidates reached each milestone, by the milestone's name."""
        return {
            milestone.name.lower(): sum(group.count for group in self.groups if group.reached >= milestone)
            for milestone in Milestone
            if milestone != Milestone.BEGUN
        }

    @cached_property
    def _leaders_of_runs(self) -> list[tuple[RunRow, list[Candidate]]]:
        return [(run, candidates.leaders(self._db, run.id)) for run in self._research_runs]

    @cached_property
    def _leaders_in_period(self) -> list[tuple[RunRow, Candidate]]:
        return [
            (run, leader)
            for run, leaders in self._leaders_of_runs
            for leader in leaders
            if not self._led_before_period(leader)
        ]

    def _led_before_period(self, candidate: Candidate) -> bool:
        return candidate.led_from < (self._scope.since or 0)
