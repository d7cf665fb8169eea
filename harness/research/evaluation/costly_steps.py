"""A task's costly steps: the last checks before a promotion, which cost money and may need approval."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from harness import keys
from harness.errors import CostlyStepError
from harness.events.stream import warn
from harness.ledger import approvals
from harness.ledger.accounts import CallLabel, Settlement
from harness.ledger.approvals import Approval
from harness.ledger.candidates import CandidateStatus
from harness.ledger.journal import StepKind
from harness.reports.phrases import describe_approval
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.pipeline import EvaluationPipeline
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.task.definition import Task, fingerprint
from harness.research.task.file import CostlyStep
from harness.runtime.account import AttemptAccount
from harness.runtime.context import RunContext
from harness.runtime.notices import Notices
from harness.spend.gate import Reservation
from harness.spend.money import nanos


@dataclass(kw_only=True)
class _CostlyCheck:
    """One costly step, for one candidate."""

    name: str
    settings: CostlyStep
    candidate: ScoredCandidate
    cases: Sequence[str]
    journal_step: str
    reason: str
    reservation: Reservation | None = None
    """Set just before the command runs. From then on, the whole price is owed."""


@dataclass(frozen=True, kw_only=True)
class CostlySteps:
    """Runs the costly steps on a candidate, and pays for each through the gate."""

    task: Task
    steps: dict[str, CostlyStep]
    local_pipeline: EvaluationPipeline
    """The steps may need the user's keys, so they never go to a cluster."""
    environment: Mapping[str, str] = field(repr=False)
    """The user's variables, of which a step gets those that it names."""
    run: RunContext
    notices: Notices

    @property
    def price(self) -> int:
        """What all the steps cost for one candidate."""
        return sum(nanos(step.price_usd) for step in self.steps.values())

    async def require_pass(
        self, candidate: ScoredCandidate, *, cases: Sequence[str], step: str, reason: str
    ) -> None:
        """Run each step, and eliminate the candidate if it fails one, is denied, or must wait for approval.

        `reason` tells the user why the step is worth approving.
        """
        for name, settings in self.steps.items():
            check = _CostlyCheck(
                name=name,
                settings=settings,
                candidate=candidate,
                cases=cases,
                journal_step=f"{step}/costly/{name}",
                reason=reason,
            )
            measurement = await self._measure_and_settle(check)
            if measurement.outcome != "valid":
                detail = f"{name}: {measurement.feedback or 'not valid'}"
                raise EliminatedError(CandidateStatus.UNCONFIRMED, detail)

    async def _measure_and_settle(self, check: _CostlyCheck) -> Measurement:
        terms = self._fingerprint(check.settings)
        try:
            # Stored before it is settled: a crash in between costs the same, and loses nothing.
            return await self.run.journal.step(
                StepKind.MEASUREMENT, check.journal_step, terms, Measurement, partial(self._measure, check)
            )
        finally:
            if check.reservation:
                await self.run.gate.settle(
                    check.reservation, Settlement("computed", check.reservation.amount)
                )

    async def _measure(self, check: _CostlyCheck) -> Measurement:
        approval = await self._require_approval(check) if check.settings.approval else None
        measurement = await self.local_pipeline.measure_costly(
            check.settings,
            check.candidate.program,
            check.cases,
            environment=self.environment,
            pay=partial(self._reserve, check, approval),
        )
        measurement = _without_secrets(measurement, keys.named(self.environment, check.settings.pass_env))
        if measurement.outcome == "error":  # stop the run, or it would be paid for again with each gain
            raise CostlyStepError(f"{check.name} gave no result; mend it, and resume: {measurement.feedback}")
        return measurement

    async def _reserve(self, check: _CostlyCheck, approval: Approval | None) -> None:
        """Reserve the step's price, and use up its approval, which the user may have taken back by now."""
        label = CallLabel(
            step=check.journal_step, role="costly", provider="task", model=check.name, attempt=1
        )
        request = json.dumps({"candidate": check.candidate.id, "command": check.settings.command})
        account = AttemptAccount(self.run, label)
        reservation = await account.reserve(nanos(check.settings.price_usd), request.encode())
        if approval and not await self.run.database.transact(approvals.use, approval.id):
            await self.run.gate.settle(reservation, Settlement("released", 0))
            raise EliminatedError(CandidateStatus.DENIED, f"{check.name} was denied")
        check.reservation = reservation

    async def _require_approval(self, check: _CostlyCheck) -> Approval:
        terms = self._fingerprint(check.settings)
        approval = await self.run.database.transact(approvals.covering, check.candidate.id, check.name, terms)
        if approval is None:
            approval = await self._request_approval(check, terms)
        if approval.state == "approved":
            return approval
        if approval.state == "pending":
            raise EliminatedError(CandidateStatus.AWAITING_APPROVAL, f"harness approve {approval.id}")
        if approval.state == "denied":
            raise EliminatedError(CandidateStatus.DENIED, f"{check.name} was denied")
        raise EliminatedError(CandidateStatus.DENIED, f"{check.name} was not approved in time")

    async def _request_approval(self, check: _CostlyCheck, terms: str) -> Approval:
        approval = await self.run.database.transact(
            approvals.file,
            candidate_id=check.candidate.id,
            name=check.name,
            command=shlex.join(check.settings.command),
            terms=terms,
            price=nanos(check.settings.price_usd),
            reason=check.reason,
            hours=check.settings.approval_hours,
        )
        warn("approval wanted", detail=describe_approval(approval))
        self.notices.send("approval_wanted", self.run.id, describe_approval(approval))
        return approval

    def _fingerprint(self, settings: CostlyStep) -> str:
        """Hash a step's settings and the files that its command names, which is what an approval covers."""
        files = self.task.files
        named_files = {path: files[path] for path in map(os.path.normpath, settings.command) if path in files}
        settings_json = settings.model_dump_json(exclude={"approval_hours"}, exclude_defaults=True)
        return fingerprint(named_files, settings_json)


def _without_secrets(measurement: Measurement, secrets: Mapping[str, str]) -> Measurement:
    """Redact the values of the variables that the step was passed."""
    json_escaped = {name: json.dumps(value, ensure_ascii=False)[1:-1] for name, value in secrets.items()}
    return Measurement.model_validate_json(keys.redacted(measurement.model_dump_json(), json_escaped))
