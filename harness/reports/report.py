"""The one report: what the ledger says of a run, a task's campaign, a period, or everything."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from harness.errors import ConfigError
from harness.ledger import campaign, candidates, outcomes, runs, totals
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.corrections import still_assumed
from harness.ledger.reader import LedgerReader
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope, runs_in
from harness.ledger.totals import Grouping, Spend
from harness.ledger.unmetered import tallies
from harness.reports.candidate_detail import CandidateDetail, dossier_of
from harness.reports.result import Result, result_of
from harness.reports.summary import summarise

MOST_DOSSIERS = 200
DOSSIERS_OVER_TASKS = 10
_MOST_PLOTTED = 600


@dataclass(frozen=True)
class ProposerStats:
    """Of one link, as a proposer."""

    link: str
    proposed: int
    promoted: int
    cost: int | None
    """None if it is unmetered."""

    @property
    def per_promotion(self) -> int | None:
        return -(-self.cost // self.promoted) if self.promoted and self.cost is not None else None


def scope_of(
    reader: LedgerReader,
    run_id: str | None,
    task: str | None = None,
    since: float | None = None,
    everything: bool = False,
) -> Scope:
    """With nothing named, the latest run. A task that has only been rehearsed shows its rehearsals."""
    if task:
        for book in ("real", "rehearsal"):
            if runs_in(reader.db, Scope(task=task, book=book)):
                return Scope(task=task, since=since, book=book)
        raise ConfigError(f"{task} has no runs in {reader.folder}")
    if not run_id and (everything or since is not None):
        return Scope(since=since)
    if run := runs.find(reader.db, run_id):
        return Scope(run.id, book=run.book)
    if run_id:
        raise ConfigError(
            f"no such run in {reader.folder}; --all --by run lists them, and a task takes --task"
        )
    return Scope()


class Report:
    """It reads what it is asked for, so it lives no longer than its reader."""

    def __init__(self, reader: LedgerReader, scope: Scope, by: Grouping = "role") -> None:
        self.reader = reader
        self.scope = scope
        self.by = by
        self.rehearsal = scope.book == "rehearsal"
        self.runs = [self._as_it_stands(run) for run in runs_in(reader.db, scope)]
        self.summary = replace(summarise(reader.db, scope.run), run=self.runs[0]) if scope.run else None
        self.spend = self.spend_by(by)
        self.total = Spend.total(self.spend)
        self.unmetered = tallies(reader.db, scope)

    def spend_by(self, by: Grouping) -> list[Spend]:
        return totals.spend(self.reader.db, self.scope, by)

    @cached_property
    def cap(self) -> int | None:
        """None for a period, which has no cap of its own."""
        if self.summary:
            return self.summary.cap.limit
        return totals.cap_over(self.reader.db, self.scope) if self.scope.since is None else None

    @cached_property
    def rehearsed(self) -> list[Spend]:
        apart = not (self.scope.run or self.rehearsal)
        return totals.spend(self.reader.db, replace(self.scope, book="rehearsal"), self.by) if apart else []

    @property
    def can_be_reconciled(self) -> bool:
        ids = {run.id for run in self.runs}
        return any(call.generation_id and call.run_id in ids for call in still_assumed(self.reader.db))

    @cached_property
    def losses(self) -> list[Spend]:
        return [row for row in totals.spend(self.reader.db, self.scope, "loss") if row.key]

    @cached_property
    def failures(self) -> list[totals.FailureCount]:
        return totals.failures(self.reader.db, self.scope)

    @cached_property
    def fallbacks(self) -> list[totals.Fallback]:
        return totals.fallbacks(self.reader.db, self.scope)

    @cached_property
    def leaders(self) -> dict[str, list[Candidate]]:
        """For each task: where it stood at first, and each leader since that it can be compared with."""
        by_task: dict[str, list[RunRow]] = {}
        for run in self.runs:
            if run.kind == "research":
                by_task.setdefault(run.task, []).append(run)
        found = {}
        for task, of_task in by_task.items():
            if leaders := campaign.succession(self.reader.db, of_task):
                found[task] = leaders[max(sum(map(self._is_before, leaders)) - 1, 0) :]
        return found

    @cached_property
    def results(self) -> dict[str, Result]:
        """For each task that has a score."""
        return {task: result_of(self.reader.db, leaders) for task, leaders in self.leaders.items()}

    def starts_afresh(self, task: str) -> bool:
        """Whether the user changed its scorer or program, so that `leaders` leaves earlier runs out."""
        return any(
            t == task and not campaign.are_comparable(c, self.leaders[task][-1])
            for t, c in self._ever_leading
            if not self._is_before(c)
        )

    @cached_property
    def promotions(self) -> list[Candidate]:
        promoted = (
            c
            for _, c in self._ever_leading
            if c.status == CandidateStatus.PROMOTED and not self._is_before(c)
        )
        return sorted(promoted, key=lambda candidate: candidate.ended_at or 0)

    def dossiers(self, most: int = MOST_DOSSIERS) -> list[CandidateDetail]:
        """Of the latest promotions."""
        most = most if self.scope.run or self.scope.task else min(most, DOSSIERS_OVER_TASKS)
        return [dossier_of(self.reader, candidate) for candidate in self.promotions[-most:]]

    @cached_property
    def latest_candidates(self) -> list[Candidate]:
        found: list[Candidate] = []
        for run in reversed(self.runs):
            if room := _MOST_PLOTTED - len(found):
                found = candidates.latest_in(self.reader.db, run.id, room) + found
        return found

    @cached_property
    def fates(self) -> dict[CandidateStatus, int]:
        counts = {
            fate: sum(row.count for row in self._counts if row.status == fate) for fate in CandidateStatus
        }
        return {fate: count for fate, count in counts.items() if count}

    @cached_property
    def funnel(self) -> dict[str, int]:
        return {
            s.name.lower(): sum(row.count for row in self._counts if row.reached >= s) for s in Milestone if s
        }

    @cached_property
    def contributions(self) -> dict[str, outcomes.Contribution]:
        spenders = {role: outcomes.Contribution() for *_, role in self._in_detail if self._counts}
        return spenders | outcomes.by_role(self.reader.db, self.scope, self._counts)

    def cost_of(self, role: str) -> int:
        return sum(row.cost for (*_, whose), row in self._in_detail.items() if whose == role)

    @cached_property
    def yields(self) -> list[ProposerStats]:
        proposers = {row.role for row in self._counts}
        costs = Counter[str]()
        for (_, provider, model, role), row in self._in_detail.items():
            if role in proposers:
                costs[f"{provider}:{model}"] += row.cost
        found = []
        for link in sorted({*costs, *(row.author for row in self._counts if row.author)}):
            own = [row for row in self._counts if row.author == link]
            found.append(
                ProposerStats(
                    link, sum(r.proposed for r in own), sum(r.promoted for r in own), costs.get(link)
                )
            )
        return sorted(found, key=lambda each: -(each.cost or 0))

    @cached_property
    def over_time(self) -> list[tuple[float, int]]:
        return totals.spend_over_time(self.reader.db, self.scope)

    @cached_property
    def _counts(self) -> list[outcomes.Count]:
        return outcomes.counts(self.reader.db, self.scope)

    @cached_property
    def _in_detail(self) -> dict[tuple[str, str, str, str], Spend]:
        return totals.spend_in_detail(self.reader.db, self.scope)

    @cached_property
    def _ever_leading(self) -> list[tuple[str, Candidate]]:
        research = (run for run in self.runs if run.kind == "research")
        return [
            (run.task, leader) for run in research for leader in candidates.leaders(self.reader.db, run.id)
        ]

    def _is_before(self, candidate: Candidate) -> bool:
        return candidate.led_from < (self.scope.since or 0)

    def _as_it_stands(self, run: RunRow) -> RunRow:
        if run.status == "running" and not self.reader.is_alive(run.id):
            return replace(run, status="interrupted", stop_reason="its process died")
        return run
