"""Telling the user how the search is going, through events and notices."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.events.stream import emit
from harness.events.types import CandidateFinished, SearchUpdated
from harness.ledger import unmetered
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.reports.phrases import describe_gain, plus_unmetered
from harness.research.search.leaderboard import Leaderboard
from harness.runtime.context import RunContext
from harness.runtime.notices import Notices
from harness.spend.money import dollars

_DESCRIBED_BY_IDEA = (CandidateStatus.PROMOTED, CandidateStatus.ABSTAINED)


@dataclass(frozen=True, kw_only=True)
class Announcer:
    """Counts the candidates by status, and announces each one as it ends."""

    run: RunContext
    leaderboard: Leaderboard
    notices: Notices
    _status_counts: Counter[CandidateStatus] = field(default_factory=Counter, init=False)

    def announce_start(self, before_resume: Sequence[Candidate]) -> None:
        """Count the run's earlier candidates, and emit the first `SearchUpdated`."""
        for record in before_resume:
            if record.status != CandidateStatus.UNFINISHED:
                self._status_counts[record.status] += 1
        self._emit_search_update()

    def announce_outcome(self, record: Candidate, previous_status: CandidateStatus) -> None:
        """Emit a candidate's new status, and send a notice if it is the new best."""
        if previous_status == CandidateStatus.AWAITING_APPROVAL:
            self._status_counts[previous_status] -= 1
        self._status_counts[record.status] += 1
        has_unmetered_calls = self.run.database.read(unmetered.any_in_run, self.run.id)
        spent = plus_unmetered(dollars(self.run.gate.balance().spent), has_unmetered_calls)
        self._emit_search_update()

        detail = record.idea if record.status in _DESCRIBED_BY_IDEA else record.detail
        emit(
            CandidateFinished(
                candidate=record.id, status=record.status, score=record.score, spent=spent, detail=detail
            )
        )
        if record.status == CandidateStatus.PROMOTED:
            gain = describe_gain(self.leaderboard.baseline.score, record.score)
            message = f"a new best, {record.id}: {gain}, for {spent} so far"
            self.notices.send("new_best", record.run_id, message)

    def _emit_search_update(self) -> None:
        emit(
            SearchUpdated(
                baseline=self.leaderboard.baseline.score,
                best=self.leaderboard.best.score,
                statuses={str(status): count for status, count in self._status_counts.items() if count},
            )
        )
