"""What the research loop does differently because of rebuilds.

A rebuild's candidate has its program already, so nobody is chosen or asked to propose it. From then on it is
like any other, but that it gives way to those that were paid for:

- It is not promoted while one of those is being confirmed or judged.
- One that it overtakes before then is built again from its output, and loses only if its code adds nothing.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from pydantic import BaseModel

from harness.aio import ChangeSignal
from harness.ledger.candidates import Milestone
from harness.ledger.journal import StepKind
from harness.ledger.outputs import output_of, with_output
from harness.ledger.rebuilds import REBUILD
from harness.research.evaluation.output_builds import OutputBuilds, StoredBuild
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.assignment import Assignment
from harness.research.search.authors import Authors
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.proposer import ProposedCandidate
from harness.research.search.selection import WorkSelector
from harness.research.search.trial import Trial
from harness.research.task.definition import Task
from harness.runtime.context import RunContext


class _Overtaken(BaseModel):
    by: str | None
    """The id of the rebuild that leads. None if the candidate needs no second build."""


@dataclass(kw_only=True)
class RebuildTrials:
    """The loop's steps for a rebuild's candidate, and the right of way that other candidates have over it."""

    task: Task
    run: RunContext
    leaderboard: Leaderboard
    selector: WorkSelector
    builds: OutputBuilds
    authors: Authors
    lane: int
    """The number of the rebuilds' lane."""
    _paid_trials: set[Trial] = field(default_factory=set, init=False)
    _trial_ended: ChangeSignal = field(default_factory=ChangeSignal, init=False)

    def is_rebuild(self, trial: Trial) -> bool:
        return trial.lane == self.lane

    async def assign(self, trial: Trial) -> Assignment:
        """Set a rebuild against the leader. That is journalled, so a resume asks the judges the same."""

        async def choose() -> Assignment:
            update = {"role": REBUILD, "parent_id": trial.record.parent_id}
            return self.selector.default_assignment().model_copy(update=update)

        step = f"{trial.step}/choice"
        assignment = await self.run.journal.step(StepKind.ASSIGNMENT, step, (), Assignment, choose)
        trial.set_assignment(assignment, advisers=[])
        return assignment

    async def propose(self, trial: Trial, assignment: Assignment) -> ProposedCandidate:
        """Score a rebuild's output on a fresh seed. Its author is whoever wrote the code."""
        trial.reach(Milestone.PROPOSED)
        trial.start_phase("evaluating")
        stored = self.run.journal.results_of(REBUILD, StoredBuild)
        # Builds that write the same output in the same second have the same commit.
        build = next(each for each in stored if each.commit == trial.record.commit_id)
        program = await self.builds.read(build)
        measurement = await self.builds.score(
            f"{trial.step}/evaluate", program, assignment.cases, first=build
        )
        author = self.authors.of(self.leaderboard.ever_led[assignment.parent_id])
        return ProposedCandidate(
            program=program, measurement=measurement, envelope=None, author=author, evidence_problems={}
        )

    async def note_author(self, trial: Trial, proposal: ProposedCandidate) -> None:
        """Keep who wrote a candidate's code, in case it comes to be rebuilt."""
        if self.task.keeps_output:
            await self.authors.note(trial.record, proposal.author)

    @property
    def has_paid_challengers(self) -> bool:
        return any(trial.record.reached >= Milestone.VALID for trial in self._paid_trials)

    @asynccontextmanager
    async def right_of_way(self, trial: Trial) -> AsyncIterator[None]:
        """Within the block, once a candidate that was paid for is valid, no rebuild is promoted first."""
        if not self.is_rebuild(trial):
            self._paid_trials.add(trial)
        try:
            yield
        finally:
            self._paid_trials.discard(trial)
            self._trial_ended.announce()

    async def give_way(self, trial: Trial) -> None:
        """Hold a rebuild until no candidate has the right of way."""
        while self.is_rebuild(trial) and self.has_paid_challengers:
            await self._trial_ended.next.wait()

    async def catch_up(
        self, trial: Trial, candidate: ScoredCandidate, assignment: Assignment
    ) -> ScoredCandidate:
        """If a gain has been overtaken by a rebuild, build its code from that output, and keep the better."""
        if not self.task.keeps_output or self.is_rebuild(trial):
            return candidate

        async def look() -> _Overtaken:
            best = self.leaderboard.best
            has_gained = self.task.beats(
                candidate.score, self.leaderboard.ever_led[assignment.leader_id].score
            )
            is_behind = not self.task.is_worth_judging(candidate.score, best.score)
            is_by_rebuild = best.record.role == REBUILD and best.id != assignment.leader_id
            return _Overtaken(by=best.id if has_gained and is_behind and is_by_rebuild else None)

        step = f"{trial.step}/overtaken"
        overtaken = await self.run.journal.step(
            StepKind.OVERTAKEN, step, trial.record.digest, _Overtaken, look
        )
        if overtaken.by is None:
            return candidate
        output = output_of(self.leaderboard.ever_led[overtaken.by].program)
        program, measurement = await self.builds.build(
            f"{trial.step}/evaluate/overtaken", with_output(candidate.program, output), assignment.cases
        )
        if measurement.score is None or not self.task.beats(measurement.score, candidate.score):
            return candidate
        record = trial.record
        stored = with_output({}, output_of(program))
        trial.set_commit(
            await self.run.ledger.repository.commit(record.id, record.commit_id, stored, record.idea)
        )
        rebuilt = ScoredCandidate(record, program, measurement)
        rebuilt.record_score(self.task)
        return rebuilt
