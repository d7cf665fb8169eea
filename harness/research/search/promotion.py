"""Making a candidate the leader, while other lanes may be changing the leader and the counterexamples."""

from dataclasses import dataclass

from harness.ledger.candidates import CandidateStatus
from harness.ledger.rebuilds import REBUILD
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.failures import require_valid
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.search.approval_queue import ApprovalQueue
from harness.research.search.baseline_comparison import score_beside_baseline
from harness.research.search.challenge import Challenge
from harness.research.search.confirmation import Confirmation
from harness.research.search.counterexamples import Counterexamples
from harness.research.search.leaderboard import Leaderboard


@dataclass(frozen=True, kw_only=True)
class Promoter:
    """Checks that a confirmed candidate is still ahead, and in the end puts it on the leaderboard."""

    evaluator: Evaluator
    leaderboard: Leaderboard
    counterexamples: Counterexamples
    confirmation: Confirmation
    approval_queue: ApprovalQueue

    async def require_lead(self, challenge: Challenge) -> None:
        """Eliminate a confirmed candidate unless it beats the best as things stand now."""
        while self._needs_confirming_against_best(challenge.candidate):
            await self._confirm_against_best(challenge)
        self.leaderboard.require_better_score(challenge.candidate, challenge.leader)
        self._require_no_older_code(challenge.candidate)
        self.approval_queue.require_none_ahead(challenge.candidate)

    async def promote(self, challenge: Challenge) -> None:
        """Make the candidate the leader, unless it has lost its lead or fails a new counterexample."""
        async with self.leaderboard.lock:
            await self.require_lead(challenge)
            await self._require_new_cases_to_pass(challenge)
            candidate = challenge.candidate
            if not (candidate.is_exact and self.leaderboard.baseline.is_exact):
                await score_beside_baseline(
                    candidate,
                    leaderboard=self.leaderboard,
                    evaluator=self.evaluator,
                    cases=self.counterexamples.cases,
                    step=f"{challenge.step}/gain",
                )
            await self.leaderboard.add(candidate)

    def _require_no_older_code(self, candidate: ScoredCandidate) -> None:
        """Eliminate a rebuild if the leader's code has changed. Its lane offers the output again."""
        best = self.leaderboard.best
        if candidate.record.role == REBUILD and candidate.code != best.code:
            detail = f"{best.id} now leads with other code, which this would undo"
            raise EliminatedError(CandidateStatus.SUPERSEDED, detail)

    def _needs_confirming_against_best(self, candidate: ScoredCandidate) -> bool:
        """Whether a score varies, and the two have not yet been measured side by side."""
        best = self.leaderboard.best
        if candidate.is_exact and best.is_exact:
            return False
        return best.id not in candidate.measurement.beside

    async def _confirm_against_best(self, challenge: Challenge) -> None:
        best = self.leaderboard.best
        try:
            await self.confirmation.confirm(challenge, best)
        except EliminatedError as elimination:
            if elimination.status != CandidateStatus.UNCONFIRMED or best is challenge.leader:
                raise
            detail = f"it beat {challenge.leader.id}, but not {best.id}: {elimination}"
            raise EliminatedError(CandidateStatus.SUPERSEDED, detail) from elimination

    async def _require_new_cases_to_pass(self, challenge: Challenge) -> None:
        """Test the candidate again if other lanes have found counterexamples since it was begun."""
        if self.counterexamples.cases == list(challenge.cases):
            return
        measurement = await self.counterexamples.recheck(challenge.candidate, challenge.step)
        if measurement.outcome == "invalid":
            detail = "it fails a counterexample found for another candidate"
            raise EliminatedError(CandidateStatus.KILLED, detail)
        await require_valid(
            self.evaluator,
            challenge.step,
            measurement,
            leader=self.leaderboard.best.program,
            cases=self.counterexamples.cases,
            if_invalid=CandidateStatus.KILLED,
        )
