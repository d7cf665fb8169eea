"""Choosing a candidate's assignment: which role works on which parent, and what it is told."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from harness.events.stream import inform, note
from harness.ledger import candidates
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.journal import StepKind
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.assignment import Assignment, Method
from harness.research.roles import Roles
from harness.research.search.advisers import Advisers
from harness.research.search.archive import ARCHIVE_SIZE, Archive
from harness.research.search.assignment_briefs import AssignmentBriefs
from harness.research.search.authors import Authors
from harness.research.search.counterexamples import Counterexamples
from harness.research.search.engineers import Engineers
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.role_rotation import ENGINEERS_TURN, RoleRotation, RoleTurn
from harness.research.search.snapshots import Snapshots
from harness.research.search.stall import Stall
from harness.research.search.trial import Trial
from harness.research.task.definition import Task
from harness.runtime.context import RunContext

_BOLD_DIRECTION = "Consider another algorithm or a known better construction, even if it means a rewrite."
_DEFAULT_DIRECTIONS = (
    _BOLD_DIRECTION,
    "Go after the part where most of the score is spent.",
    "Take another approach than both the present one and the best-known one, even if it means a rewrite.",
    "Look for work that is repeated, or that could be shared, merged or left out.",
    "Take the safest step that you can prove correct.",
)
"""A direction is a hint that makes one lane's proposal differ from another's. A dissector writes its own.

The rewrites are first and third because, with two engineers, the first one starts in the odd lanes.
"""
_METHODS_IN_WORDS: dict[Method, str] = {
    "bolder": "asking for a bolder change to the leader",
    "runner_up": "building on a runner-up",
    "specialist": "giving a specialist a turn",
}
_ROLES_THAT_WORK_ON_LEADER = ("tuner", "combinator")
_ARCHIVED_STATUSES = (CandidateStatus.PROMOTED, CandidateStatus.NOT_BETTER, CandidateStatus.SUPERSEDED)
_REFUSED_BY_JUDGE = (CandidateStatus.KILLED, CandidateStatus.REJECTED)


@dataclass(kw_only=True)
class WorkSelector:
    """Gives each candidate its assignment, and learns from how each one ends."""

    task: Task
    run: RunContext
    roles: Roles
    assignments: AssignmentBriefs
    leaderboard: Leaderboard
    archive: Archive
    counterexamples: Counterexamples
    advisers: Advisers
    snapshots: Snapshots
    stall: Stall
    engineers: Engineers
    authors: Authors
    _last_method: Method | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        weighted_by_cost = self.engineers.weighted_by_cost
        self._rotation = RoleRotation(self.roles, self.archive, weighted_by_cost, self._can_build_on)
        self._tried_since_gain = self.run.database.read(candidates.tried_since_gain, self.leaderboard.lineage)

    async def restore(self, before_resume: Sequence[Candidate]) -> None:
        """Fill the archive from the ledger, and count the turns that the run's earlier candidates took."""
        leaderboard = self.leaderboard
        for leader in leaderboard.ever_led.values():
            self.archive.add(leader, leaderboard.best)
        maximize = self.task.settings.direction == "maximize"
        best_records = self.run.database.read(
            candidates.worth_building_on, leaderboard.lineage, self.task.scorer, maximize, ARCHIVE_SIZE
        )
        for record in best_records:
            self.archive.add(await self.assignments.load_candidate(record.id), leaderboard.best)
        for record in before_resume:
            self._rotation.count_turn(record)
            if record.reached >= Milestone.VALID:
                self.advisers.end_direction_of(record)

    async def assign(self, trial: Trial) -> Assignment:
        """Return a candidate's assignment. It is journalled, so a resume gets the same one."""
        assignment = await self.run.journal.step(
            StepKind.ASSIGNMENT, f"{trial.step}/choice", (), Assignment, partial(self._choose, trial)
        )
        if trial.record.role is None:  # a crash came between the journal's write and the record's
            parent = await self.assignments.load_candidate(assignment.parent_id)
            self._record_assignment(trial, assignment, parent)
        return assignment

    def learn(self, candidate: ScoredCandidate, status: CandidateStatus) -> None:
        """Update the archive and the directions now that a valid candidate has ended with this status."""
        self.advisers.end_direction_of(candidate.record)
        if status == CandidateStatus.PROMOTED:
            self._tried_since_gain = 0
        parent_id = candidate.record.parent_id
        if status in _ARCHIVED_STATUSES:
            self.archive.add(candidate, self.leaderboard.best)
        elif status in _REFUSED_BY_JUDGE and parent_id not in self.leaderboard.ever_led:
            self.archive.drop(parent_id)  # no judge has seen the parent, and the fault may be its own

    async def _choose(self, trial: Trial) -> Assignment:
        await self.advisers.consult(
            self.engineers.weighted_by_cost(trial.generation), self.assignments.for_adviser
        )
        snapshot = await self.snapshots.take()
        parent = await self._next_valid_parent(avoids_leader=self.stall.method() == "runner_up")

        # Nothing below waits, so no two lanes take one turn.
        best = self.leaderboard.best
        assignment = self.assignments.default_assignment(snapshot)
        booking = self.engineers.booking_for(trial.record)
        if method := self.stall.method():
            if method == "specialist" and booking.is_short_of_money:
                method = "bolder"
            assignment.method, turn, parent = self._apply_method(method, trial, runner_up=parent)
        else:
            turn = ENGINEERS_TURN
            if not booking.is_short_of_money:  # or a specialist may not fit either, which would end the run
                turn = self._rotation.next_turn(trial.generation, best)
            # Another lane may have picked this parent while it was being tested.
            if turn.role in _ROLES_THAT_WORK_ON_LEADER or self.archive.next_parent(best) is not parent:
                parent = best
        assignment.role = booking.engineer if turn == ENGINEERS_TURN else turn.role
        if not self._can_build_on(assignment.role, parent):
            self.archive.count_pick(parent)  # or it would stay next in line
            parent = best
            assignment.method = assignment.method and "bolder"
        self._announce_method(assignment.method)
        if turn == ENGINEERS_TURN:
            assignment.why_chosen = booking.why
            if booking.why:
                note("engineer chosen", candidate=trial.record.id, role=booking.engineer, detail=booking.why)
        else:
            self.engineers.release(trial.record)
        assignment.parent_id = parent.id
        assignment.partner_id = turn.partner.id if turn.partner else None
        assignment.slant = self._direction_for(trial, assignment.method)
        assignment.tried = self._tried_since_gain + 1
        self._record_assignment(trial, assignment, parent)
        return assignment

    def _apply_method(
        self, method: Method, trial: Trial, *, runner_up: ScoredCandidate
    ) -> tuple[Method, RoleTurn, ScoredCandidate]:
        """Return the method, the turn and the parent. A method with nothing to work on becomes "bolder"."""
        best = self.leaderboard.best
        if method == "runner_up" and runner_up.id != best.id:
            return method, ENGINEERS_TURN, runner_up
        if method == "specialist":
            turn = self._rotation.next_turn(trial.generation, best, all_are_due=True)
            if turn != ENGINEERS_TURN:
                return method, turn, best
        return "bolder", ENGINEERS_TURN, best

    def _can_build_on(self, role: str, program: ScoredCandidate) -> bool:
        """Whether the judges could be independent of both this role and a runner-up's authors."""
        co_authors = self.authors.unjudged_vendors(program.record)
        return not (co_authors and self.engineers.availability.judge_lacking_for(role, co_authors))

    def _announce_method(self, method: Method | None) -> None:
        if method and method != self._last_method:
            detail = _METHODS_IN_WORDS[method]
            inform("stalled, so the search changes method", detail, since_gain=self.stall.length - 1)
        self._last_method = method

    async def _next_valid_parent(self, *, avoids_leader: bool) -> ScoredCandidate:
        """Return the archive's next parent, after dropping any that fail a counterexample found since."""
        while True:
            parent = self.archive.next_parent(self.leaderboard.best, avoids_leader=avoids_leader)
            if parent is self.leaderboard.best or not self.counterexamples.cases:
                return parent
            measurement = await self.counterexamples.recheck(parent, "archive")
            if measurement.outcome == "valid":
                return parent
            self.archive.drop(parent.id)

    def _direction_for(self, trial: Trial, method: Method | None) -> str:
        """Give neighbouring lanes different directions, and move each lane on by one in every generation."""
        directions = self.advisers.directions or ((_BOLD_DIRECTION,) if method else _DEFAULT_DIRECTIONS)
        position = (trial.lane - 1) + (trial.generation - 1)
        return directions[position % len(directions)]

    def _record_assignment(self, trial: Trial, assignment: Assignment, parent: ScoredCandidate) -> None:
        advisers = assignment.snapshot.advisers if assignment.snapshot else []
        if "dissector" not in advisers and assignment.slant not in _DEFAULT_DIRECTIONS:
            advisers.append("dissector")
        trial.set_assignment(assignment, advisers)
        self._tried_since_gain += 1
        self.archive.count_pick(parent)
        self._rotation.count_turn(trial.record)
