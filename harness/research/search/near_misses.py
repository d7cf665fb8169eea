"""Deciding whether a near miss gets its repair.

A near miss is a program that ran to its end, and then failed the scorer or the tests. Its author is usually
one edit from a valid candidate. But a repair is not paid for where it would be wasted:

- A better leader has come, which the repaired candidate was not made to beat.
- It only scored too little in a cheap stage, so it has no fault to mend.
- The author could be told nothing about the fault.
- The money would not also cover the judges.

Some of that depends on the moment, so a repair that is granted is journalled, and a resume keeps to it.
"""

from dataclasses import dataclass

from pydantic import BaseModel

from harness.contracts.brief import Brief
from harness.ledger.journal import StepKind, read_latest_result
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.pipeline import SHORT_OF_THRESHOLD
from harness.research.prompts.assignment import Assignment
from harness.research.prompts.withholding import shown_output
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.role_calls import RoleCaller
from harness.research.search.trial import Trial
from harness.research.task.definition import Task
from harness.runtime.context import RunContext
from harness.spend.pacing import needed_for


class _Grant(BaseModel):
    fault: str


@dataclass(frozen=True, kw_only=True)
class NearMisses:
    """Grants repairs, and remembers them."""

    task: Task
    run: RunContext
    leaderboard: Leaderboard
    caller: RoleCaller

    def granted_fault(self, trial: Trial) -> str | None:
        """Return the fault for which a candidate has been granted its repair. None if it has not."""
        stored = self.run.database.read(read_latest_result, self.run.id, _step_of(trial))
        return _Grant.model_validate_json(stored).fault if stored else None

    async def is_worth_repair(
        self, assignment: Assignment, brief: Brief, measurement: Measurement, fault: str
    ) -> bool:
        leader = self.leaderboard.ever_led[assignment.leader_id]
        if self.leaderboard.best.code != leader.code or fault.endswith(SHORT_OF_THRESHOLD):
            return False
        if not (fault or shown_output(self.task, measurement)):
            return False
        roles = self.caller.roles
        needed = needed_for(
            await self.caller.forecast([roles.proposers[assignment.role], *roles.judges], brief)
        )
        return needed <= (await self.run.gate.tightest_cap()).free

    async def grant(self, trial: Trial, fault: str) -> None:
        """Journal a repair, and drop the first try's measurements, so that the repair gets its own."""

        async def decide() -> _Grant:
            trial.forget_score()
            await trial.save()
            for stage in ("evaluate", "confirm"):
                await self.run.journal.forget_under(f"{trial.step}/{stage}")
            return _Grant(fault=fault)

        await self.run.journal.step(StepKind.NEAR_MISS, _step_of(trial), (), _Grant, decide)


def _step_of(trial: Trial) -> str:
    return f"{trial.step}/near-miss"
