"""A task's costly steps: the last checks before a promotion, paid for through the gate."""

import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from harness import keys
from harness.errors import CostlyStepError
from harness.events.stream import warn
from harness.ledger import approvals
from harness.ledger.accounts import CallLabel, Settlement
from harness.ledger.approvals import Approval
from harness.ledger.candidates import CandidateStatus
from harness.ledger.journal import StepKind
from harness.reports.phrases import describe_request
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.pipeline import EvaluationPipeline
from harness.research.evaluation.scored_candidate import EliminatedError, ScoredCandidate
from harness.research.task.file import CostlyStep
from harness.research.task.model import Task, fingerprint
from harness.runtime.account import AttemptAccount
from harness.runtime.context import RunContext
from harness.runtime.notices import Notices
from harness.spend.gate import Reservation
from harness.spend.money import nanos


@dataclass(frozen=True)
class CostlySteps:
    task: Task
    steps: dict[str, CostlyStep]
    here: EvaluationPipeline
    """They may need the user's keys, so they never go to a cluster."""
    run: RunContext
    notices: Notices

    @property
    def price(self) -> int:
        return sum(nanos(step.price_usd) for step in self.steps.values())

    async def clear(self, entry: ScoredCandidate, cases: Sequence[str], step: str, reason: str) -> None:
        """Returns only if the candidate has passed them all."""
        for name, costly in self.steps.items():
            holds: list[Reservation] = []
            label = CallLabel(f"{step}/costly/{name}", "costly", "task", name, 1)
            work = partial(self._run, entry, cases, label, reason, holds)
            try:
                # Stored before it is settled: a crash in between costs the same, and loses nothing.
                found = await self.run.journal.step(
                    StepKind.MEASUREMENT, label.step, self._terms(costly), Measurement, work
                )
            finally:
                for hold in holds:
                    await self.run.gate.settle(hold, Settlement("computed", hold.amount))
            if found.outcome != "valid":
                raise EliminatedError(CandidateStatus.UNCONFIRMED, f"{name}: {found.feedback or 'not valid'}")

    def _terms(self, costly: CostlyStep) -> str:
        files = self.task.files
        named = {path: files[path] for path in map(os.path.normpath, costly.command) if path in files}
        return fingerprint(named, costly.model_dump_json(exclude={"approval_hours"}, exclude_defaults=True))

    async def _run(
        self,
        entry: ScoredCandidate,
        cases: Sequence[str],
        label: CallLabel,
        reason: str,
        holds: list[Reservation],
    ) -> Measurement:
        costly = self.steps[label.model]
        run = self.run
        approval = await self._approved(entry, label.model, reason) if costly.approval else None

        async def pay() -> None:
            request = json.dumps({"candidate": entry.record.id, "command": costly.command}).encode()
            hold = await AttemptAccount(run, label).reserve(nanos(costly.price_usd), request)
            if approval and not await run.database.transact(approvals.use, approval.id):
                await run.gate.settle(hold, Settlement("released", 0))
                raise EliminatedError(CandidateStatus.DENIED, f"{label.model} was denied")
            holds.append(hold)

        found = _without_secrets(await self.here.measure_by(costly, entry.program, cases, pay), costly)
        if found.outcome == "error":  # it would be paid for again with each gain
            raise CostlyStepError(f"{label.model} gave no result; mend it, and resume: {found.feedback}")
        return found

    async def _approved(self, entry: ScoredCandidate, name: str, reason: str) -> Approval:
        costly = self.steps[name]
        transact = self.run.database.transact
        if not (
            approval := await transact(
                approvals.covering, entry.record.id, name, terms := self._terms(costly)
            )
        ):
            subject = (entry.record.id, name, shlex.join(costly.command), terms, nanos(costly.price_usd))
            approval = await transact(approvals.file, *subject, reason, costly.approval_hours)
            warn("approval wanted", detail=describe_request(approval))
            self.notices.send("approval_wanted", self.run.id, describe_request(approval))
        if approval.state == "pending":
            raise EliminatedError(CandidateStatus.AWAITING_APPROVAL, f"harness approve {approval.id}")
        if approval.state != "approved":
            why = "was denied" if approval.state == "denied" else "was not approved in time"
            raise EliminatedError(CandidateStatus.DENIED, f"{name} {why}")
        return approval


def _without_secrets(found: Measurement, costly: CostlyStep) -> Measurement:
    secrets = keys.named(os.environ, costly.pass_env)
    as_json = {name: json.dumps(value, ensure_ascii=False)[1:-1] for name, value in secrets.items()}
    return Measurement.model_validate_json(keys.redacted(found.model_dump_json(), as_json))
