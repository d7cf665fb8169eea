"""The research loop's first two stages for a rebuild, which has its program already."""

import asyncio
from dataclasses import dataclass

from harness.ledger.candidates import Milestone
from harness.ledger.journal import StepKind
from harness.ledger.rebuilds import REBUILD
from harness.research.evaluation.output_builds import OutputBuilds, StoredBuild
from harness.research.prompts.assignment import Assignment
from harness.research.search.assignment_briefs import AssignmentBriefs
from harness.research.search.proposer import ProposedCandidate
from harness.research.search.trial import Trial
from harness.runtime.context import RunContext


@dataclass(frozen=True, kw_only=True)
class RebuildProposer:
    """Takes the place of `WorkSelector` and `Proposer` for a rebuild."""

    run: RunContext
    assignments: AssignmentBriefs
    builds: OutputBuilds

    async def assign(self, trial: Trial) -> Assignment:
        """Set a rebuild against the leader. That is journalled, so a resume asks the judges the same."""
        record = trial.record

        async def choose() -> Assignment:
            update = {"role": REBUILD, "parent_id": record.parent_id, "partner_id": record.partner_id}
            return self.assignments.default_assignment().model_copy(update=update)

        step = f"{trial.step}/choice"
        assignment = await self.run.journal.step(StepKind.ASSIGNMENT, step, (), Assignment, choose)
        trial.set_assignment(assignment, advisers=[])
        return assignment

    async def propose(self, trial: Trial, assignment: Assignment) -> ProposedCandidate:
        """Score a rebuild's output on a fresh seed."""
        trial.reach(Milestone.PROPOSED)
        trial.start_phase("evaluating")
        evaluator = self.builds.evaluator
        task = evaluator.task
        commit = str(trial.record.commit_id)
        program = await asyncio.to_thread(
            self.run.ledger.repository.read, commit, task.is_part_of_program, task.public
        )
        step = f"{trial.step}/evaluate"
        stored = self.run.journal.results_of(REBUILD, StoredBuild)
        if build := next((each for each in stored if each.commit == commit), None):
            measurement = await self.builds.score(step, program, assignment.cases, first=build)
        else:  # earlier code wrote the output, so its build says nothing of this code
            measurement = await evaluator.measure(step, program, assignment.cases)
        return ProposedCandidate(
            program=program, measurement=measurement, envelope=None, author=None, evidence_problems={}
        )
