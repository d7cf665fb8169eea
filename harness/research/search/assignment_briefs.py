"""From an assignment, which holds only ids and keys, to the programs and the brief that they stand for."""

import asyncio
from dataclasses import dataclass

from harness.contracts.brief import Brief
from harness.ledger import candidates
from harness.research.evaluation.scored_candidate import ScoredCandidate, restore_candidate
from harness.research.prompts.assignment import Assignment, Snapshot
from harness.research.prompts.proposer_briefs import ProposerBriefs
from harness.research.search.archive import Archive
from harness.research.search.counterexamples import Counterexamples
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.snapshots import ATTEMPTS_FOR_ADVISER, Snapshots
from harness.research.task.definition import Task
from harness.runtime.context import RunContext


@dataclass(frozen=True, kw_only=True)
class AssignmentBriefs:
    """Gathers what a proposer's or an adviser's brief needs from the search. It changes nothing there."""

    task: Task
    run: RunContext
    briefs: ProposerBriefs
    leaderboard: Leaderboard
    archive: Archive
    counterexamples: Counterexamples
    snapshots: Snapshots
    width: int

    async def load_candidate(self, candidate_id: str) -> ScoredCandidate:
        """Return a scored candidate from memory, or else from the ledger."""
        candidate = self.leaderboard.ever_led.get(candidate_id) or self.archive.find(candidate_id)
        if candidate:
            return candidate
        record = self.run.database.read(candidates.find, candidate_id)
        assert record
        return await asyncio.to_thread(restore_candidate, self.task, self.run.ledger, record)

    async def for_proposer(self, assignment: Assignment) -> Brief:
        """Build the brief for the role that has this assignment."""
        parent = await self.load_candidate(assignment.parent_id)
        baseline = await self.load_candidate(assignment.baseline_id)
        leader = await self.load_candidate(assignment.leader_id)
        state = await self.snapshots.read(assignment.snapshot or await self.snapshots.take(), parent)
        brief = self.briefs.for_proposer(assignment, parent, leader, baseline, state)
        if assignment.partner_id is None:
            return brief
        partner = await self.load_candidate(assignment.partner_id)
        partners_parent = await self.load_candidate(str(partner.record.parent_id))
        return self.briefs.with_partner(brief, partner, partners_parent, parent)

    def default_assignment(self, snapshot: Snapshot | None = None) -> Assignment:
        """Return an assignment of the engineer to the leader, as things stand. It takes nobody's turn."""
        leaderboard = self.leaderboard
        return Assignment(
            parent_id=leaderboard.best.id,
            leader_id=leaderboard.best.id,
            baseline_id=leaderboard.baseline.id,
            snapshot=snapshot,
            cases=list(self.counterexamples.cases),
        )

    async def for_adviser(self, can_search_web: bool) -> Brief:
        """Build an adviser's brief, which is about the leader."""
        if can_search_web:
            return self.briefs.for_web_adviser(self.leaderboard.best, self.width)
        snapshot = await self.snapshots.take(ATTEMPTS_FOR_ADVISER)
        return self.briefs.for_adviser(await self.for_proposer(self.default_assignment(snapshot)), self.width)
