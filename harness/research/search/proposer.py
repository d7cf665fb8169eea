"""From an assignment to a measured program: the proposal, the check for a duplicate, and one repair."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.contracts.contract import Contract
from harness.contracts.edits import BadEditError
from harness.contracts.envelopes.research import Proposal, Tuning
from harness.events.stream import inform, note
from harness.ledger import candidates
from harness.ledger.candidates import CandidateStatus, Milestone
from harness.ledger.journal import StepKind
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.assignment import Assignment
from harness.research.prompts.briefs import BriefBuilder
from harness.research.roles import Roles
from harness.research.search.selection import WorkSelector
from harness.research.search.sweep import sweep
from harness.research.search.trial import Trial
from harness.research.task.definition import Program, Task
from harness.research.task.edit_rules import apply_edits
from harness.routing.answer import RoleAnswer
from harness.routing.dispatcher import Dispatcher
from harness.runtime.context import RunContext


@dataclass(frozen=True, kw_only=True)
class ProposedCandidate:
    """A proposed program that builds, with its first measurement, which may not be valid."""

    program: Program
    measurement: Measurement
    envelope: Proposal | Tuning
    author: Link


class _DuplicateCheck(BaseModel):
    description: str | None
    """The status of an earlier candidate with the same program. None if there is none."""


class _RepairableError(EliminatedError):
    """An edit did not apply, or the program did not build. The first time, the role may try again."""


@dataclass(frozen=True, kw_only=True)
class Proposer:
    """Asks the assigned role for a change, and makes a program of it."""

    task: Task
    run: RunContext
    roles: Roles
    briefs: BriefBuilder
    selector: WorkSelector
    dispatcher: Dispatcher
    evaluator: Evaluator

    async def propose(self, trial: Trial, assignment: Assignment) -> ProposedCandidate:
        """Return a new program that builds, or eliminate the candidate."""
        role = assignment.role
        contract = self._contract_of(role)
        brief = await self.selector.brief_for(assignment)
        trial.start_phase(role)
        first = await self.dispatcher.ask(contract, brief, f"{trial.step}/{role}")

        repair_step = f"{trial.step}/repair"
        try:
            return await self._apply_and_measure(trial, assignment, answer=first, step=trial.step)
        except _RepairableError as fault:
            note("repairing", candidate=trial.record.id, detail=str(fault))
            trial.start_phase("repairing")
            repair_brief = self.briefs.for_repair(brief, first.envelope, str(fault))
            second = await self.dispatcher.ask(contract, repair_brief, f"{repair_step}/{role}")
            if second.envelope.decision == "abstain":
                raise

        repaired = await self._apply_and_measure(trial, assignment, answer=second, step=repair_step)
        # The judges must be independent of both authors.
        author = replace(second.link, vendors=first.link.vendors | second.link.vendors)
        return replace(repaired, author=author)

    def _contract_of(self, role: str) -> Contract[Any]:
        if role == "engineer":
            return self.roles.engineer
        if role not in self.roles.others:
            raise EliminatedError(CandidateStatus.DROPPED, f"the {role} is no longer routed")
        return self.roles.others[role]

    async def _apply_and_measure(
        self, trial: Trial, assignment: Assignment, *, answer: RoleAnswer[Any], step: str
    ) -> ProposedCandidate:
        envelope: Proposal | Tuning = answer.envelope
        parent = await self.selector.load_candidate(assignment.parent_id)
        trial.set_author(answer.link)
        trial.set_idea(envelope.why)
        if envelope.decision == "abstain":
            raise EliminatedError(CandidateStatus.ABSTAINED, "")
        trial.reach(Milestone.PROPOSED)

        trial.start_phase("evaluating")
        try:
            if isinstance(envelope, Tuning):
                program = await self._tune(trial, envelope, parent=parent, cases=assignment.cases, step=step)
            else:
                program = apply_edits(self.task, parent.program, envelope.edits)
        except BadEditError as error:
            raise _RepairableError(CandidateStatus.BAD_EDIT, str(error)) from error
        await self._require_new_program(trial, program, step)
        await self._commit(trial, program, parent)

        measurement = await self.evaluator.measure(f"{step}/evaluate", program, assignment.cases)
        if measurement.build_failed:
            raise _RepairableError(CandidateStatus.INVALID, measurement.feedback)
        return ProposedCandidate(
            program=program, measurement=measurement, envelope=envelope, author=answer.link
        )

    async def _tune(
        self, trial: Trial, tuning: Tuning, *, parent: ScoredCandidate, cases: list[str], step: str
    ) -> Program:
        """Sweep the tuner's knobs, all on the parent's seed, and return the best program."""

        async def score_of(program: Program) -> float | None:
            self.run.stop.check_not_interrupted()
            seed = parent.measurement.seed
            measurement = await self.evaluator.measure(f"{step}/sweep", program, cases, seed)
            return measurement.score

        inform("sweeping", candidate=trial.record.id, knobs=len(tuning.knobs))
        # A noisy parent's score is a mean over other seeds, so it is measured on this one.
        parent_score = None if parent.is_exact else await score_of(parent.program)
        if parent_score is None:
            parent_score = parent.score
        result = await sweep(
            self.task, parent.program, parent_score=parent_score, knobs=tuning.knobs, score_of=score_of
        )
        if result is None:
            raise EliminatedError(CandidateStatus.NOT_BETTER, "no value in the sweep was better")
        trial.set_idea(f"Tuned to {result.new_values}. {tuning.why}")
        return result.program

    async def _require_new_program(self, trial: Trial, program: Program, step: str) -> None:
        """Eliminate a duplicate of an earlier program. Otherwise claim the program for this candidate."""
        digest = self.task.digest(program)

        async def claim() -> _DuplicateCheck:
            earlier = await self.run.database.transact(candidates.claim, trial.record, digest)
            return _DuplicateCheck(description=earlier.status.replace("_", " ") if earlier else None)

        check = await self.run.journal.step(
            StepKind.DUPLICATE_CHECK, f"{step}/twin", digest, _DuplicateCheck, claim
        )
        if check.description:
            detail = f"the same program was tried before, and is {check.description}"
            raise EliminatedError(CandidateStatus.DUPLICATE, detail)
        trial.set_digest(digest)

    async def _commit(self, trial: Trial, program: Program, parent: ScoredCandidate) -> None:
        record = trial.record
        repository = self.run.ledger.repository
        commit_id = await repository.commit(record.id, parent.record.commit_id, program, record.idea)
        trial.set_commit(commit_id)
        await trial.save()
