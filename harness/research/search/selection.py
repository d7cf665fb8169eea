"""What a lane does next: which role works on which program, and knowing what."""

import asyncio
import json
from collections.abc import Sequence
from functools import partial

from harness.contracts.brief import Brief
from harness.ledger import candidates, notes
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.journal import Journal, StepKind
from harness.ledger.store import Ledger
from harness.research.evaluation.scored_candidate import ScoredCandidate, restore
from harness.research.prompts.briefs import Assignment, Briefs, describe_attempts
from harness.research.roles import Roles
from harness.research.search import archive
from harness.research.search.advisers import Advisers
from harness.research.search.leaderboard import Leaderboard
from harness.research.task.model import Task

_RECENT_ATTEMPTS = 8
_STUDIED_ATTEMPTS = 20
_SLANTS = (
    "Take the safest step that you can prove correct.",
    "Go after the part where most of the score is spent.",
    "Consider another algorithm or a known better construction, even if it means a rewrite.",
    "Look for work that is repeated, or that could be shared, merged or left out.",
)


class WorkSelector:
    def __init__(
        self,
        task: Task,
        roles: Roles,
        briefs: Briefs,
        leaderboard: Leaderboard,
        counsel: Advisers,
        ledger: Ledger,
        width: int,
    ) -> None:
        self.counsel = counsel
        self._task = task
        self._briefs = briefs
        self._standings = leaderboard
        self._ledger = ledger
        self._width = width
        self._read = ledger.database.read
        self._specialists = [other for other in roles.others.values() if other.proposes]
        self._lineage = leaderboard.original.record.lineage
        turns = self._read(candidates.children_by_digest, self._lineage)
        self._archive = archive.Archive(task, leaderboard.original.program, turns)
        self._tried = self._read(candidates.tried_since_gain, self._lineage)
        self._last_turns: dict[str, int] = {}
        self._last_role: str | None = None
        self._used: set[tuple[str, str]] = set()
        """Each role, with each program that it has tuned or merged in."""

    async def recall(self, made: Sequence[Candidate]) -> None:
        """What earlier runs left, and what this one `made` before it was resumed."""
        task = self._task
        leaderboard = self._standings
        best_first = (self._lineage, task.scorer, task.beats(1, 0), archive.SIZE)
        for entry in leaderboard.ever_led.values():
            self._archive.add(entry, leaderboard.best)
        for record in self._read(candidates.worth_building_on, *best_first):
            self._archive.add(await self.entry(record.id), leaderboard.best)
        for record in made:
            self._note_turn(record)

    async def choice_for(self, record: Candidate, journal: Journal, step: str) -> Assignment:
        choice = await journal.step(
            StepKind.ASSIGNMENT, f"{step}/choice", (), Assignment, partial(self._choose, record)
        )
        if record.role is None:  # a crash came between the choice and the record
            self._assign(record, choice, await self.entry(choice.parent_id))
        return choice

    async def entry(self, candidate_id: str) -> ScoredCandidate:
        if found := self._standings.ever_led.get(candidate_id) or self._archive.find(candidate_id):
            return found
        record = self._read(candidates.find, candidate_id)
        assert record
        return await asyncio.to_thread(restore, self._task, self._ledger, record)

    async def brief_for(self, choice: Assignment) -> Brief:
        parent = await self.entry(choice.parent_id)
        baseline = await self.entry(choice.baseline_id)
        brief = self._briefs.for_proposer(choice, parent, await self.entry(choice.leader_id), baseline)
        if choice.partner_id is None:
            return brief
        partner = await self.entry(choice.partner_id)
        return self._briefs.with_partner(
            brief, partner, await self.entry(str(partner.record.parent_id)), parent
        )

    def survey(self, attempts: int = _RECENT_ATTEMPTS) -> Assignment:
        """The engineer's choice on the leader, as things stand. It takes nobody's turn."""
        leaderboard = self._standings
        failed = self._read(candidates.recent_failures, self._lineage, attempts)
        return Assignment(
            parent_id=leaderboard.best.record.id,
            leader_id=leaderboard.best.record.id,
            baseline_id=leaderboard.baseline.record.id,
            attempts=describe_attempts(self._task, failed),
            cases=list(leaderboard.cases),
            notes=self._read(notes.latest, str(self._task.folder)),
            advice=dict(self.counsel.advice),
            lessons=self.counsel.lessons(),
        )

    def learn(self, entry: ScoredCandidate, fate: CandidateStatus) -> None:
        parent_id = entry.record.parent_id
        self._tried = 0 if fate == CandidateStatus.PROMOTED else self._tried
        if fate in (CandidateStatus.PROMOTED, CandidateStatus.NOT_BETTER, CandidateStatus.SUPERSEDED):
            self._archive.add(entry, self._standings.best)
        elif (
            fate in (CandidateStatus.KILLED, CandidateStatus.REJECTED)
            and parent_id not in self._standings.ever_led
        ):
            self._archive.drop(parent_id)  # no judge has seen it, and the fault may be its own

    async def _choose(self, record: Candidate) -> Assignment:
        lane = record.lane or 0
        generation = record.generation or 0
        leaderboard = self._standings
        await self.counsel.consult(generation, self._advisers_brief)
        while not await leaderboard.still_passes(parent := self._archive.next_parent(leaderboard.best)):
            self._archive.drop(parent.record.id)
        # Nothing below waits, so no two lanes take one turn.
        choice = self.survey()
        choice.role, partner = self._whose_turn(generation)
        if (
            choice.role in ("tuner", "combinator")
            or self._archive.next_parent(leaderboard.best) is not parent
        ):
            parent = leaderboard.best
        choice.parent_id = parent.record.id
        choice.partner_id = partner.record.id if partner else None
        choices = self.counsel.directions or _SLANTS
        choice.slant = choices[(lane + generation - 2) % len(choices)]
        choice.tried = self._tried + 1
        self._assign(record, choice, parent)
        return choice

    def _whose_turn(self, generation: int) -> tuple[str, ScoredCandidate | None]:
        """With the combinator's partner. The engineer has at least every other turn."""
        for contract in sorted(self._specialists, key=lambda c: self._last_turns.get(c.role, 0)):
            role = contract.role
            if (
                self._last_role != "engineer"
                or generation < self._last_turns.get(role, 0) + contract.policy.every
            ):
                continue
            if role == "combinator":
                if partner := self._partner():
                    return role, partner
            elif role != "tuner" or (role, self._standings.best.record.id) not in self._used:
                return role, None
        return "engineer", None

    def _partner(self) -> ScoredCandidate | None:
        """First, one whose gain was real but came too late."""
        weights = self._archive.weights(self._standings.best)
        apart = [
            entry
            for entry in weights
            if entry.record.status in (CandidateStatus.SUPERSEDED, CandidateStatus.NOT_BETTER)
            and entry.record.parent_id != self._standings.best.record.id  # or it would be its own merge
            and ("combinator", entry.record.id) not in self._used
        ]
        return max(
            apart, key=lambda e: (e.record.status == CandidateStatus.SUPERSEDED, weights[e]), default=None
        )

    def _assign(self, record: Candidate, choice: Assignment, parent: ScoredCandidate) -> None:
        directed = bool(choice.lessons) or choice.slant not in _SLANTS
        record.role = choice.role
        record.parent_id = choice.parent_id
        record.partner_id = choice.partner_id
        record.leader_id = choice.leader_id
        record.advisers = json.dumps([*choice.advice, *["dissector"] * directed])
        self._tried += 1
        self._archive.count_turn(parent)
        self._note_turn(record)

    def _note_turn(self, record: Candidate) -> None:
        self._last_role = role = str(record.role)
        self._last_turns[role] = record.generation or 0
        if role != "engineer":
            self._used.add((role, str(record.partner_id or record.parent_id)))

    async def _advisers_brief(self, searches: bool) -> Brief:
        if searches:
            return self._briefs.for_search(self._standings.best, self._width)
        brief = await self.brief_for(self.survey(_STUDIED_ATTEMPTS))
        leaders = self._read(candidates.promotions, self._lineage)
        return self._briefs.for_adviser(brief, leaders, self._width)
