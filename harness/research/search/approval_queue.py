"""The candidates that would lead, if the user approved a costly step."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.errors import AwaitingApprovalError
from harness.ledger import approvals
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.search.leaderboard import Leaderboard
from harness.research.task.definition import Task
from harness.runtime.context import RunContext


@dataclass(frozen=True, kw_only=True)
class ApprovalQueue:
    """Holds the candidates that await approval, and says when one should go through the loop again.

    A candidate waits either for the answer to its own request, or behind a better candidate that is waiting.
    """

    task: Task
    run: RunContext
    leaderboard: Leaderboard
    _waiting: dict[str, Candidate] = field(default_factory=dict, init=False)

    def update(self, record: Candidate) -> None:
        """Put a candidate in the queue or take it out, as its status says."""
        self._waiting.pop(record.id, None)
        if record.status == CandidateStatus.AWAITING_APPROVAL:
            self._waiting[record.id] = record

    def require_none_ahead(self, candidate: ScoredCandidate) -> None:
        """Make a new candidate wait if one in the queue is as good. It is judged only if that is denied."""
        if candidate.id in self._waiting:
            return
        for rival in self._waiting.values():
            if not self.task.beats(candidate.score, rival.score or 0):
                raise EliminatedError(CandidateStatus.AWAITING_APPROVAL, f"it waits behind {rival.id}")

    async def with_requests(self) -> Sequence[Candidate]:
        """Return the waiting candidates for which the user has been asked."""
        states = await self.run.database.transact(approvals.latest_states, self.run.id)
        return [record for record in self._waiting.values() if record.id in states]

    async def next_ready(self) -> Candidate | None:
        """Return the best candidate that has its answer, has lost its lead, or has none left ahead of it."""
        if not self._waiting:
            return None
        best = self.leaderboard.best
        waiting = list(self._waiting.values())
        states = await self.run.database.transact(approvals.latest_states, self.run.id)
        waiting.sort(key=lambda record: self.task.gain(best.score, record.score or 0))
        for record in waiting:
            has_request = record.id in states
            is_answered = has_request and states[record.id] != "pending"
            is_next_to_ask = not has_request and record is waiting[0]
            still_leads = best.id in record.compared_with or self.task.beats(record.score or 0, best.score)
            if is_answered or is_next_to_ask or not still_leads:
                return record
        return None

    async def stop_run_if_unanswered(self) -> None:
        """Once all other work is done, stop the run as awaiting approval if any request is still open."""
        requests = await self.run.database.transact(approvals.pending, self.run.id)
        if requests:
            command = f"harness approve or deny {', '.join(request.id for request in requests)}"
            self.run.stop.set(AwaitingApprovalError(f"only approval is left: {command}, then harness resume"))
