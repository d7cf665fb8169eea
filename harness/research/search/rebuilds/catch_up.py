"""Building a proposal again if a rebuild has overtaken it, so that it loses only if its code adds nothing."""

from dataclasses import dataclass

from pydantic import BaseModel

from harness.ledger.journal import StepKind
from harness.ledger.outputs import output_of, with_output
from harness.ledger.rebuilds import REBUILD
from harness.research.evaluation.output_builds import OutputBuilds
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.assignment import Assignment
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.trial import Trial
from harness.research.task.definition import Task
from harness.runtime.context import RunContext


class _Overtaken(BaseModel):
    by: str | None
    """The id of the rebuild that leads. None if the candidate needs no second build."""


@dataclass(frozen=True, kw_only=True)
class CatchUp:
    """Builds a proposal's code from the output of the rebuild that took the lead while it was being made."""

    task: Task
    run: RunContext
    leaderboard: Leaderboard
    builds: OutputBuilds

    async def build_if_overtaken(
        self, trial: Trial, candidate: ScoredCandidate, assignment: Assignment
    ) -> ScoredCandidate:
        """Return the candidate with the better of its two outputs, or as it is if it was not overtaken."""
        if not self.task.keeps_output or trial.is_rebuild:
            return candidate
        rebuild = await self._overtaken_by(trial, candidate, assignment)
        if rebuild is None:
            return candidate
        start = with_output(candidate.program, output_of(rebuild.program))
        step = f"{trial.step}/evaluate/overtaken"
        program, measurement = await self.builds.build(step, start, assignment.cases)
        if measurement.score is None or not self.task.beats(measurement.score, candidate.score):
            return candidate
        record = trial.record
        output = with_output({}, output_of(program))
        trial.set_commit(
            await self.run.ledger.repository.commit(record.id, record.commit_id, output, record.idea)
        )
        rebuilt = ScoredCandidate(record, program, measurement)
        rebuilt.record_score(self.task)
        return rebuilt

    async def _overtaken_by(
        self, trial: Trial, candidate: ScoredCandidate, assignment: Assignment
    ) -> ScoredCandidate | None:
        """Return the rebuild that has overtaken a gain, if any. The journal gives a resume the same one."""
        ever_led = self.leaderboard.ever_led

        async def look() -> _Overtaken:
            best = self.leaderboard.best
            has_gained = self.task.beats(candidate.score, ever_led[assignment.leader_id].score)
            is_behind = not self.task.is_worth_judging(candidate.score, best.score)
            is_by_rebuild = best.record.role == REBUILD and best.id != assignment.leader_id
            return _Overtaken(by=best.id if has_gained and is_behind and is_by_rebuild else None)

        overtaken = await self.run.journal.step(
            StepKind.OVERTAKEN, f"{trial.step}/overtaken", trial.record.digest, _Overtaken, look
        )
        return ever_led[overtaken.by] if overtaken.by else None
