"""From an assignment to a measured program: the proposal, the check for a duplicate, and one repair.

An edit that does not apply, or a program that does not build, always gets the repair. For a near miss,
`near_misses.py` decides. The repair of a near miss, or of work in a copy, goes on from the first try.

If a call ends without an answer, the best version that it evaluated goes on as the candidate, with no
envelope. Where the output is the answer, the version that wrote the best output does, however the call ends.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.agent.loop import UnfinishedWorkError
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.edits import BadEditError, apply_edit
from harness.contracts.envelopes.research import Proposal, Tuning
from harness.errors import NoValidAnswerError, UnfinishedError
from harness.events.stream import inform, note
from harness.ledger import candidates
from harness.ledger.candidates import CandidateStatus, Milestone
from harness.ledger.journal import StepKind
from harness.ledger.outputs import code_of, output_of, with_output
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.output_builds import OutputBuilds
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.assignment import Assignment
from harness.research.prompts.proposer_briefs import Fault, ProposerBriefs
from harness.research.roles import Roles
from harness.research.search.assignment_briefs import AssignmentBriefs
from harness.research.search.authors import joint_author
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.near_misses import NearMisses
from harness.research.search.role_calls import RoleCaller
from harness.research.search.sweep import sweep
from harness.research.search.trial import Trial
from harness.research.search.try_out import TryOut
from harness.research.task.definition import Program, Task
from harness.research.task.edit_rules import apply_changes, apply_edits
from harness.runtime.context import RunContext
from harness.workspace.changes import FileChanges

_NEVER_RUN = (CandidateStatus.BAD_EDIT, CandidateStatus.DUPLICATE)


@dataclass(frozen=True, kw_only=True)
class ProposedCandidate:
    """A proposed program that builds, with its first measurement, which may not be valid."""

    program: Program
    measurement: Measurement
    envelope: Proposal | Tuning | None
    """None for a rebuild, or for a version that its author only evaluated."""
    author: Link | None
    """With the vendors of all who wrote it. None if no model did."""
    evidence_problems: dict[int, str]
    """Why an item of the envelope's evidence was not found, by the item's index."""
    is_repaired: bool = False


@dataclass(frozen=True, kw_only=True)
class _Work:
    """What one call to a proposer gave."""

    author: Link
    idea: str
    envelope: Proposal | Tuning | None
    changes: FileChanges
    """Changes to the parent, which come before any edits in the envelope."""
    from_copy: bool = False
    evidence_problems: dict[int, str] = field(default_factory=dict)


class _DuplicateCheck(BaseModel):
    description: str | None
    """The status of an earlier candidate with the same program. None if there is none."""


class _RepairableError(EliminatedError):
    """A fault of an edit or a program. The first time, the role may try again."""

    def __init__(self, status: CandidateStatus, fault: Fault) -> None:
        super().__init__(status, fault.reason)
        self.fault = fault


@dataclass(frozen=True, kw_only=True)
class Proposer:
    """Asks the assigned role for a change, and makes a program of it."""

    task: Task
    run: RunContext
    roles: Roles
    briefs: ProposerBriefs
    assignments: AssignmentBriefs
    caller: RoleCaller
    evaluator: Evaluator
    builds: OutputBuilds
    leaderboard: Leaderboard
    near_misses: NearMisses

    async def propose(self, trial: Trial, assignment: Assignment) -> ProposedCandidate:
        """Return a new program that builds, or eliminate the candidate."""
        parent = await self.assignments.load_candidate(assignment.parent_id)
        brief = await self.assignments.for_proposer(assignment)
        trial.start_phase(assignment.role)
        first = await self._ask(assignment, brief, parent=parent, draft={}, step=trial.step)
        repair = partial(self._repair, trial, assignment, brief, parent=parent, first=first)
        try:
            proposal = await self._apply_and_measure(
                trial, assignment, parent=parent, work=first, step=trial.step
            )
        except _RepairableError as error:
            return await repair(error=error, draft=self._draft_of(first, parent.program))

        reason = self.near_misses.granted_fault(trial)
        if reason is None:
            return proposal
        fault = Fault(reason=reason or proposal.measurement.why_not_valid, measurement=proposal.measurement)
        near_miss = _RepairableError(CandidateStatus.INVALID, fault)
        return await repair(error=near_miss, draft=_changed(proposal.program, parent.program))

    async def grant_repair(
        self, trial: Trial, assignment: Assignment, proposal: ProposedCandidate, error: EliminatedError
    ) -> bool:
        """Say whether a proposal that was eliminated gets a repair. If so, `propose` now asks for that."""
        is_near_miss = error.status == CandidateStatus.INVALID and isinstance(proposal.envelope, Proposal)
        if proposal.is_repaired or not is_near_miss:
            return False
        brief = await self.assignments.for_proposer(assignment)
        if not await self.near_misses.is_worth_repair(assignment, brief, proposal.measurement, str(error)):
            return False
        await self.near_misses.grant(trial, str(error))
        return True

    async def _repair(
        self,
        trial: Trial,
        assignment: Assignment,
        brief: Brief,
        *,
        parent: ScoredCandidate,
        first: _Work,
        error: _RepairableError,
        draft: Program,
    ) -> ProposedCandidate:
        """Give the role its second try, which goes on from `draft`. If it makes none, raise `error`."""
        if first.envelope is None:  # it has had all its turns or dollars
            raise error
        note("repairing", candidate=trial.record.id, detail=str(error))
        trial.start_phase("repairing")
        if draft:
            brief = self.briefs.for_repair_of_draft(
                brief, parent.program, draft, why=first.envelope.why, fault=error.fault
            )
        else:
            brief = self.briefs.for_repair(brief, first.envelope, error.fault)
        step = f"{trial.step}/repair"
        try:
            second = await self._ask(assignment, brief, parent=parent, draft=draft, step=step)
        except NoValidAnswerError as failure:
            if error.fault.is_near_miss:  # the role did answer once, so this must not count as its failing
                raise error from failure
            raise
        if second.envelope and second.envelope.decision == "abstain" and not self.builds.best_tried(step):
            raise error

        try:
            repaired = await self._apply_and_measure(trial, assignment, parent=parent, work=second, step=step)
        except EliminatedError as failure:
            if error.fault.is_near_miss and failure.status in _NEVER_RUN:
                raise error from failure  # the first try is still what later briefs can learn from
            raise
        # The judges must be independent of both authors.
        return replace(repaired, author=joint_author([second.author, first.author]), is_repaired=True)

    async def _ask(
        self, assignment: Assignment, brief: Brief, *, parent: ScoredCandidate, draft: Program, step: str
    ) -> _Work:
        """Ask the role, whose copy begins as the parent with `draft` laid over it."""
        role = assignment.role
        try_out = TryOut(
            evaluator=self.evaluator, parent=parent, counterexamples=assignment.cases, controls=[parent]
        )
        evaluate = partial(try_out.proposal, draft)
        if self.task.keeps_output:
            evaluate = partial(try_out.built_proposal, self.builds, step, draft)
        brief = replace(brief, agent=replace(brief.agent, check_wanted=self._stop_if_target_met))
        try:
            answer = await self.caller.ask(
                self._contract_of(role), brief, f"{step}/{role}", evaluate=evaluate
            )
        except UnfinishedWorkError as error:
            if error.best is None:
                raise UnfinishedError(f"{error}. It had no version with a valid score") from error
            idea = f"Unfinished, and the best version that its author evaluated: {error}"
            return _Work(author=error.author, idea=idea, envelope=None, changes={**draft, **error.best})
        return _Work(
            author=answer.link,
            idea=answer.envelope.why,
            envelope=answer.envelope,
            changes=dict(draft),
            from_copy=answer.from_copy,
            evidence_problems=answer.evidence_problems,
        )

    def _stop_if_target_met(self) -> None:
        if target_met := self.leaderboard.describe_target_met():
            raise EliminatedError(CandidateStatus.SUPERSEDED, f"its author was stopped, since {target_met}")

    def _draft_of(self, work: _Work, parent: Program) -> Program:
        """The editable files that a role changed in its copy. Empty if it listed its edits itself."""
        if not (work.from_copy and isinstance(work.envelope, Proposal)):
            return {}
        files = dict(parent)
        for edit in work.envelope.edits:
            with suppress(BadEditError):
                apply_edit(files, edit, self.task.may_edit, self.task.public)
        return _changed(files, parent)

    def _program_of(self, work: _Work, parent: Program) -> Program:
        """Apply a role's work within the task's rules, or raise `BadEditError`."""
        edits = work.envelope.edits if isinstance(work.envelope, Proposal) else []
        if not work.changes:
            return apply_edits(self.task, parent, edits)
        files = {path: file for path, file in {**parent, **work.changes}.items() if file}
        for edit in edits:
            apply_edit(files, edit, self.task.may_edit)
        program = apply_changes(self.task, parent, files)
        if program == parent:
            raise BadEditError("the edits change nothing")
        return program

    def _contract_of(self, role: str) -> Contract[Any]:
        if role not in self.roles.proposers:
            raise EliminatedError(CandidateStatus.DROPPED, f"the {role} is no longer routed")
        return self.roles.proposers[role]

    async def _apply_and_measure(
        self, trial: Trial, assignment: Assignment, *, parent: ScoredCandidate, work: _Work, step: str
    ) -> ProposedCandidate:
        trial.set_author(work.author)
        trial.set_idea(work.idea)
        try:
            program = await self._apply(trial, work, parent=parent, cases=assignment.cases, step=step)
        except EliminatedError:
            if not self.builds.best_tried(step):
                raise
            program = None

        envelope = work.envelope
        if self.task.keeps_output:
            trial.reach(Milestone.PROPOSED)
            built, measurement = await self.builds.best_of_call(step, program, assignment.cases)
            if envelope and not (program and code_of(program) == code_of(built)):
                trial.set_idea(f"The best version that its author evaluated, before it said: {work.idea}")
                envelope = None
            program = built
            await self._store_if_new(trial, program, parent, step)  # only now is it known what it wrote
        else:
            assert program
            await self._store_if_new(trial, program, parent, step)
            measurement = await self.evaluator.measure(f"{step}/evaluate", program, assignment.cases)

        if measurement.build_failed:
            fault = Fault(reason=measurement.feedback, measurement=measurement)
            raise _RepairableError(CandidateStatus.INVALID, fault)
        return ProposedCandidate(
            program=program,
            measurement=measurement,
            envelope=envelope,
            author=work.author,
            evidence_problems=work.evidence_problems if envelope else {},
        )

    async def _apply(
        self, trial: Trial, work: _Work, *, parent: ScoredCandidate, cases: list[str], step: str
    ) -> Program:
        """Return the program that a role proposes, or eliminate the candidate."""
        envelope = work.envelope
        if envelope and envelope.decision == "abstain":
            raise EliminatedError(CandidateStatus.ABSTAINED, "")
        trial.reach(Milestone.PROPOSED)

        trial.start_phase("evaluating")
        try:
            if isinstance(envelope, Tuning):
                return await self._tune(trial, envelope, parent=parent, cases=cases, step=step)
            return self._program_of(work, parent.program)
        except BadEditError as error:
            raise _RepairableError(CandidateStatus.BAD_EDIT, Fault(reason=str(error))) from error

    async def _store_if_new(self, trial: Trial, program: Program, parent: ScoredCandidate, step: str) -> None:
        await self._require_new_program(trial, program, step)
        await self._commit(trial, program, parent)

    async def _tune(
        self, trial: Trial, tuning: Tuning, *, parent: ScoredCandidate, cases: list[str], step: str
    ) -> Program:
        """Sweep the tuner's knobs, all on the parent's seed, and return the best program."""

        async def score_of(program: Program) -> float | None:
            self.run.stop.check_not_interrupted()
            if self.task.keeps_output and program is not parent.program:
                return await self.builds.sweep(step, program, cases, to_beat=parent.score)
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
        changes = with_output(_changed(program, parent.program), output_of(program))
        commit_id = await repository.commit(record.id, parent.record.commit_id, changes, record.idea)
        trial.set_commit(commit_id)
        await trial.save()


def _changed(program: Program, parent: Program) -> Program:
    return {path: file for path, file in code_of(program).items() if file != parent.get(path)}
