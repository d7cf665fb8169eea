"""From a choice to a measured candidate: the proposal, one repair, and the check for a duplicate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.contracts.contract import Contract
from harness.contracts.edits import BadEditError
from harness.contracts.envelopes.research import Proposal, Tuning
from harness.events.stream import inform, note
from harness.ledger import candidates
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.journal import StepKind
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.scored_candidate import EliminatedError, ScoredCandidate
from harness.research.prompts.briefs import Assignment, Briefs
from harness.research.roles import Roles
from harness.research.search.selection import WorkSelector
from harness.research.search.sweep import sweep
from harness.research.task.edit_rules import apply_edits
from harness.research.task.model import Program, Task
from harness.routing.call import RoleAnswer
from harness.routing.dispatcher import Dispatcher
from harness.runtime.context import RunContext


@dataclass(frozen=True)
class ProposedCandidate:
    program: Program
    measurement: Measurement
    envelope: Proposal | Tuning
    author: Link


class _Twin(BaseModel):
    description: str | None


class _RepairableError(EliminatedError):
    pass


@dataclass(frozen=True)
class Proposer:
    task: Task
    roles: Roles
    briefs: Briefs
    selector: WorkSelector
    dispatcher: Dispatcher
    evaluator: Evaluator
    run: RunContext

    async def propose(
        self, record: Candidate, choice: Assignment, step: str, show: Callable[[str], None]
    ) -> ProposedCandidate:
        role = choice.role
        ask = self.dispatcher.ask
        contract: Contract[Any] | None = (
            self.roles.engineer if role == "engineer" else self.roles.others.get(role)
        )
        if contract is None:
            raise EliminatedError(CandidateStatus.DROPPED, f"the {role} is no longer routed")
        brief = await self.selector.brief_for(choice)
        show(role)
        first = await ask(contract, brief, f"{step}/{role}")
        try:
            return await self._make(record, choice, first, step, show)
        except _RepairableError as fault:
            note("repairing", candidate=record.id, detail=str(fault))
            show("repairing")
            brief = self.briefs.for_repair(brief, first.envelope, str(fault))
            second = await ask(contract, brief, f"{step}/repair/{role}")
            if second.envelope.decision == "abstain":
                raise
        made = await self._make(record, choice, second, f"{step}/repair", show)
        return replace(made, author=replace(second.link, vendors=first.link.vendors | second.link.vendors))

    async def _make(
        self,
        record: Candidate,
        choice: Assignment,
        answer: RoleAnswer[Any],
        step: str,
        show: Callable[[str], None],
    ) -> ProposedCandidate:
        envelope = answer.envelope
        parent = await self.selector.entry(choice.parent_id)
        record.author = str(answer.link)
        record.idea = envelope.why
        if envelope.decision == "abstain":
            raise EliminatedError(CandidateStatus.ABSTAINED, "")
        record.reached = Milestone.PROPOSED
        show("evaluating")
        try:
            if isinstance(envelope, Tuning):
                program = await self._tuned(record, parent, envelope, choice, step)
            else:
                program = apply_edits(self.task, parent.program, envelope.edits)
        except BadEditError as error:
            raise _RepairableError(CandidateStatus.BAD_EDIT, str(error)) from error
        await self._store(record, program, parent, step)
        measurement = await self.evaluator.measure(f"{step}/evaluate", program, choice.cases)
        if measurement.build_failed:
            raise _RepairableError(CandidateStatus.INVALID, measurement.feedback)
        return ProposedCandidate(program, measurement, envelope, answer.link)

    async def _tuned(
        self, record: Candidate, parent: ScoredCandidate, tuning: Tuning, choice: Assignment, step: str
    ) -> Program:
        async def measure(program: Program) -> float | None:
            self.run.stop.check_not_interrupted()
            seed = parent.measurement.seed
            return (await self.evaluator.measure(f"{step}/sweep", program, choice.cases, seed)).score

        inform("sweeping", candidate=record.id, knobs=len(tuning.knobs))
        start = await measure(parent.program) if not parent.measurement.is_exact else None
        if not (
            found := await sweep(
                self.task, parent.program, parent.score if start is None else start, tuning.knobs, measure
            )
        ):
            raise EliminatedError(CandidateStatus.NOT_BETTER, "no value in the sweep was better")
        record.idea = f"Tuned to {found[1]}. {tuning.why}"
        return found[0]

    async def _store(self, record: Candidate, program: Program, parent: ScoredCandidate, step: str) -> None:
        digest = self.task.digest(program)
        ledger = self.run.ledger

        async def find_twin() -> _Twin:
            twin = await ledger.database.transact(candidates.claim, record, digest)
            return _Twin(description=twin.status.replace("_", " ") if twin else None)

        if twin := (
            await self.run.journal.step(StepKind.DUPLICATE_CHECK, f"{step}/twin", digest, _Twin, find_twin)
        ).description:
            raise EliminatedError(
                CandidateStatus.DUPLICATE, f"the same program was tried before, and is {twin}"
            )
        record.digest = digest
        record.commit_id = await ledger.repository.commit(
            record.id, parent.record.commit_id, program, record.idea
        )
        await ledger.database.transact(candidates.save, record)
