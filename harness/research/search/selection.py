"""Choosing a candidate's assignment: which role works on which parent, and what it is told."""

import asyncio
from collections.abc import Sequence
from functools import partial

from harness.contracts.brief import Brief
from harness.events.stream import inform, note
from harness.ledger import candidates
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.journal import StepKind
from harness.research.evaluation.scored_candidate import ScoredCandidate, restore_candidate
from harness.research.prompts.assignment import Assignment, Method, Snapshot
from harness.research.prompts.proposer_briefs import ProposerBriefs
from harness.research.roles import Roles
from harness.research.search.advisers import Advisers
from harness.research.search.archive import ARCHIVE_SIZE, Archive
from harness.research.search.authors import Authors
from harness.research.search.case_suite import CaseSuite
from harness.research.search.engineers import Engineers
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.role_rotation import ENGINEERS_TURN, RoleRotation, RoleTurn
from harness.research.search.snapshots import ATTEMPTS_FOR_ADVISER, Snapshots
from harness.research.search.stall import Stall
from harness.research.search.trial import Trial
from harness.research.task.definition import Task
from harness.runtime.context import RunContext

_BOLD_SLANT = "Consider another algorithm or a known better construction, even if it means a rewrite."
_DEFAULT_SLANTS = (
    _BOLD_SLANT,
    "Go after the part where most of the score is spent.",
    "Take another approach than both the present one and the best-known one, even if it means a rewrite.",
    "Look for work that is repeated, or that could be shared, merged or left out.",
    "Take the safest step that you can prove correct.",
)
"""A slant is a hint that makes one lane's proposal differ from another's. A dissector writes its own.

Two engineers take the first lanes in turn, so the first one starts with the rewrites.
"""
_METHODS_IN_WORDS: dict[Method, str] = {
    "bolder": "asking for a bolder change to the leader",
    "runner_up": "building on a runner-up",
    "specialist": "giving a specialist a turn",
}
_ROLES_THAT_WORK_ON_LEADER = ("tuner", "combinator")
_ARCHIVED_STATUSES = (CandidateStatus.PROMOTED, CandidateStatus.NOT_BETTER, CandidateStatus.SUPERSEDED)
_REFUSED_BY_JUDGE = (CandidateStatus.KILLED, CandidateStatus.REJECTED)


class WorkSelector:
    """Gives each candidate its assignment, and learns from how each one ends."""

    def __init__(
        self,
        *,
        task: Task,
        run: RunContext,
        roles: Roles,
        briefs: ProposerBriefs,
        leaderboard: Leaderboard,
        suite: CaseSuite,
        advisers: Advisers,
        snapshots: Snapshots,
        stall: Stall,
        engineers: Engineers,
        authors: Authors,
        width: int,
    ) -> None:
        self._task = task
        self._run = run
        self._database = run.database
        self._briefs = briefs
        self._leaderboard = leaderboard
        self._suite = suite
        self._advisers = advisers
        self._snapshots = snapshots
        self._stall = stall
        self._engineers = engineers
        self._authors = authors
        self._last_method: Method | None = None
        self._width = width
        self._lineage = leaderboard.lineage
        times_picked = self._database.read(candidates.children_by_digest, self._lineage)
        self._archive = Archive(task, leaderboard.original.program, times_picked)
        self._rotation = RoleRotation(roles, self._archive, engineers.weighted, self._can_build_on)
        self._tried_since_gain = self._database.read(candidates.tried_since_gain, self._lineage)

    async def restore(self, history: Sequence[Candidate]) -> None:
        """Fill the archive from the ledger. `history` is this run's candidates from before a resume."""
        leaderboard = self._leaderboard
        for leader in leaderboard.ever_led.values():
            self._archive.add(leader, leaderboard.best)
        maximize = self._task.settings.direction == "maximize"
        best_records = self._database.read(
            candidates.worth_building_on, self._lineage, self._task.scorer, maximize, ARCHIVE_SIZE
        )
        for record in best_records:
            self._archive.add(await self.load_candidate(record.id), leaderboard.best)
        for record in history:
            self._rotation.count_turn(record)
            if record.reached >= Milestone.VALID:
                self._advisers.end_direction_of(record)

    async def assign(self, trial: Trial) -> Assignment:
        """Return a candidate's assignment. It is journalled, so a resume gets the same one."""
        assignment = await self._run.journal.step(
            StepKind.ASSIGNMENT, f"{trial.step}/choice", (), Assignment, partial(self._choose, trial)
        )
        if trial.record.role is None:  # a crash came between the journal's write and the record's
            parent = await self.load_candidate(assignment.parent_id)
            self._record_assignment(trial, assignment, parent)
        return assignment

    def learn(self, candidate: ScoredCandidate, status: CandidateStatus) -> None:
        """Update the archive and the directions now that a valid candidate has ended with this status."""
        self._advisers.end_direction_of(candidate.record)
        if status == CandidateStatus.PROMOTED:
            self._tried_since_gain = 0
        parent_id = candidate.record.parent_id
        if status in _ARCHIVED_STATUSES:
            self._archive.add(candidate, self._leaderboard.best)
        elif status in _REFUSED_BY_JUDGE and parent_id not in self._leaderboard.ever_led:
            self._archive.drop(parent_id)  # no judge has seen the parent, and the fault may be its own

    async def load_candidate(self, candidate_id: str) -> ScoredCandidate:
        """Return a scored candidate from memory, or else from the ledger."""
        candidate = self._leaderboard.ever_led.get(candidate_id) or self._archive.find(candidate_id)
        if candidate:
            return candidate
        record = self._database.read(candidates.find, candidate_id)
        assert record
        return await asyncio.to_thread(restore_candidate, self._task, self._run.ledger, record)

    async def brief_for(self, assignment: Assignment) -> Brief:
        """Build the brief for the role that has this assignment."""
        parent = await self.load_candidate(assignment.parent_id)
        baseline = await self.load_candidate(assignment.baseline_id)
        leader = await self.load_candidate(assignment.leader_id)
        state = await self._snapshots.read(assignment.snapshot or await self._snapshots.take(), parent)
        brief = self._briefs.for_proposer(assignment, parent, leader, baseline, state)
        if assignment.partner_id is None:
            return brief
        partner = await self.load_candidate(assignment.partner_id)
        partners_parent = await self.load_candidate(str(partner.record.parent_id))
        return self._briefs.with_partner(brief, partner, partners_parent, parent)

    def default_assignment(self, snapshot: Snapshot | None = None) -> Assignment:
        """Return an assignment of the engineer to the leader, as things stand. It takes nobody's turn."""
        leaderboard = self._leaderboard
        return Assignment(
            parent_id=leaderboard.best.id,
            leader_id=leaderboard.best.id,
            baseline_id=leaderboard.baseline.id,
            snapshot=snapshot,
            cases=list(self._suite.cases),
        )

    async def _choose(self, trial: Trial) -> Assignment:
        await self._advisers.consult(self._engineers.weighted(trial.generation), self._adviser_brief)
        snapshot = await self._snapshots.take()
        parent = await self._next_sound_parent(avoids_leader=self._stall.method() == "runner_up")

        # Nothing below waits, so no two lanes take one turn.
        best = self._leaderboard.best
        assignment = self.default_assignment(snapshot)
        booking = self._engineers.booking_for(trial.record)
        if method := self._stall.method():
            if method == "specialist" and booking.is_short_of_money:
                method = "bolder"
            assignment.method, turn, parent = self._apply_method(method, trial, runner_up=parent)
        else:
            turn = ENGINEERS_TURN
            if not booking.is_short_of_money:  # or a specialist may not fit either, which would end the run
                turn = self._rotation.next_turn(trial.generation, best)
            # Another lane may have picked this parent while it was being tested.
            if turn.role in _ROLES_THAT_WORK_ON_LEADER or self._archive.next_parent(best) is not parent:
                parent = best
        assignment.role = booking.engineer if turn == ENGINEERS_TURN else turn.role
        if not self._can_build_on(assignment.role, parent):
            self._archive.count_pick(parent)  # or it would stay next in line
            parent = best
            assignment.method = assignment.method and "bolder"
        self._announce_method(assignment.method)
        if turn == ENGINEERS_TURN:
            assignment.why_chosen = booking.why
            if booking.why:
                note("engineer chosen", candidate=trial.record.id, role=booking.engineer, detail=booking.why)
        else:
            self._engineers.release(trial.record)
        assignment.parent_id = parent.id
        assignment.partner_id = turn.partner.id if turn.partner else None
        assignment.slant = self._slant_for(trial, assignment.method)
        assignment.tried = self._tried_since_gain + 1
        self._record_assignment(trial, assignment, parent)
        return assignment

    def _apply_method(
        self, method: Method, trial: Trial, *, runner_up: ScoredCandidate
    ) -> tuple[Method, RoleTurn, ScoredCandidate]:
        """Return the method, the turn and the parent. A method with nothing to work on becomes "bolder"."""
        best = self._leaderboard.best
        if method == "runner_up" and runner_up.id != best.id:
            return method, ENGINEERS_TURN, runner_up
        if method == "specialist":
            turn = self._rotation.next_turn(trial.generation, best, all_are_due=True)
            if turn != ENGINEERS_TURN:
                return method, turn, best
        return "bolder", ENGINEERS_TURN, best

    def _can_build_on(self, role: str, program: ScoredCandidate) -> bool:
        """Whether the judges could be independent of both this role and a runner-up's authors."""
        co_authors = self._authors.unjudged_vendors(program.record)
        return not (co_authors and self._engineers.availability.judge_lacking_for(role, co_authors))

    def _announce_method(self, method: Method | None) -> None:
        if method and method != self._last_method:
            detail = _METHODS_IN_WORDS[method]
            inform("stalled, so the search changes method", detail, since_gain=self._stall.length - 1)
        self._last_method = method

    async def _next_sound_parent(self, *, avoids_leader: bool) -> ScoredCandidate:
        """Return the archive's next parent, after dropping any that fail a counterexample found since."""
        while True:
            parent = self._archive.next_parent(self._leaderboard.best, avoids_leader=avoids_leader)
            if parent is self._leaderboard.best or not self._suite.cases:
                return parent
            measurement = await self._suite.recheck(parent, "archive")
            if measurement.outcome == "valid":
                return parent
            self._archive.drop(parent.id)

    def _slant_for(self, trial: Trial, method: Method | None) -> str:
        """Give neighbouring lanes different slants, and move each lane on by one in every generation."""
        slants = self._advisers.directions or ((_BOLD_SLANT,) if method else _DEFAULT_SLANTS)
        position = (trial.lane - 1) + (trial.generation - 1)
        return slants[position % len(slants)]

    def _record_assignment(self, trial: Trial, assignment: Assignment, parent: ScoredCandidate) -> None:
        advisers = assignment.snapshot.advisers if assignment.snapshot else []
        if "dissector" not in advisers and assignment.slant not in _DEFAULT_SLANTS:
            advisers.append("dissector")
        trial.set_assignment(assignment, advisers)
        self._tried_since_gain += 1
        self._archive.count_pick(parent)
        self._rotation.count_turn(trial.record)

    async def _adviser_brief(self, can_search_web: bool) -> Brief:
        if can_search_web:
            return self._briefs.for_search(self._leaderboard.best, self._width)
        snapshot = await self._snapshots.take(ATTEMPTS_FOR_ADVISER)
        return self._briefs.for_adviser(await self.brief_for(self.default_assignment(snapshot)), self._width)
