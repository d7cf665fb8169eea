"""The counterexamples that every program must pass."""

from dataclasses import dataclass

from harness.ledger import candidates
from harness.ledger.accounts import RunMode
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.task.definition import Task
from harness.runtime.context import RunContext


@dataclass(frozen=True, kw_only=True)
class Counterexamples:
    """The cases that have killed a candidate of this task, in this run or an earlier one."""

    task: Task
    mode: RunMode
    run: RunContext
    evaluator: Evaluator
    cases: list[str]
    """Grows as the run goes on."""

    async def add(self, case: str, killed: ScoredCandidate) -> None:
        """Store a counterexample, unless it is known already."""
        if case in self.cases:
            return
        task_name = str(self.task.folder)
        await self.run.database.transact(candidates.add_counterexample, self.mode, task_name, case, killed.id)
        self.cases.append(case)

    async def recheck(self, candidate: ScoredCandidate, step: str) -> Measurement:
        """Measure a candidate with all the cases that are known now, on a seed that it has passed."""
        seed = candidate.measurement.seed
        return await self.evaluator.measure(f"{step}/recheck", candidate.program, self.cases, seed)
