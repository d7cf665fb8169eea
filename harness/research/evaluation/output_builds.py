"""Building new outputs, for a task with `answer = "output"`, so that a crash loses none.

A build may be a random search, and never give the same again. So its output goes into the ledger's git
repository at once, and the journal holds the commit. From then on it is only scored.
"""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from harness.ledger.journal import StepKind
from harness.ledger.outputs import code_of, output_of, with_output
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.invalid_start import require_valid_start
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.seeds import fresh_seed, try_out_seed
from harness.research.task.definition import Program, fingerprint
from harness.runtime.context import RunContext

Built = tuple[Program, Measurement]
"""A program with its new output, and what the scorer said of that. After a failed build it has none."""


class StoredBuild(Measurement):
    """The first measurement of a new output, with the place where it is kept. The journal stores it."""

    commit: str | None
    """Holds the code and the output. None if the build failed, or its output was not worth keeping."""
    scorer: str

    @property
    def measurement(self) -> Measurement:
        return Measurement.model_validate(self.model_dump())


@dataclass(frozen=True)
class OutputBuilds:
    """Builds programs for one run. The output that a program comes with is its build's `$HARNESS_PARENT`."""

    evaluator: Evaluator
    run: RunContext

    async def build(self, step: str, program: Program, cases: Sequence[str]) -> Built:
        """Build and score a program, as the journal step `step`. No scorer's change has it built again."""

        async def work() -> StoredBuild:
            return await self.store(*await self.evaluator.build(program, cases, fresh_seed()))

        journal = self.run.journal
        stored = await journal.step(
            StepKind.MEASUREMENT, step, fingerprint(program), StoredBuild, work, self._still_stands
        )
        if stored.commit is None:
            return code_of(program), stored.measurement
        built = await self.read(stored)
        if stored.scorer == self.evaluator.task.scorer and stored.outcome != "error":
            return built, stored.measurement
        return built, await self.score(f"{step}/stored", built, cases, first=stored)

    async def try_out(self, step: str, program: Program, cases: Sequence[str], *, to_beat: float) -> Built:
        """Build work in progress, and if it beats `to_beat`, keep it for `best_tried`."""
        built, measurement = await self.evaluator.build(program, cases, try_out_seed())
        keep = partial(self._store_if_better, built, measurement, to_beat)
        await self.run.journal.step(StepKind.BUILD, f"{step}/tried", secrets.token_hex(), StoredBuild, keep)
        return built, measurement

    async def sweep(
        self, step: str, program: Program, cases: Sequence[str], *, to_beat: float
    ) -> float | None:
        """Like `try_out`, for one point of a sweep. It gives the score, and a resume gives the same."""

        async def work() -> StoredBuild:
            built, measurement = await self.evaluator.build(program, cases, try_out_seed())
            return await self._store_if_better(built, measurement, to_beat)

        digest = self.evaluator.task.digest(program)
        return (await self.run.journal.step(StepKind.BUILD, f"{step}/tried", digest, StoredBuild, work)).score

    def best_tried(self, step: str) -> StoredBuild | None:
        """Return the best of the tries that were kept under `step`, before a crash too."""
        kept = [each for each in self.run.journal.results_of(f"{step}/tried", StoredBuild) if each.commit]
        return max(kept, key=lambda each: self.evaluator.task.gain(each.score or 0, 0), default=None)

    async def carried_on(self, step: str, program: Program) -> Program:
        """Give a program the best output that has been tried under `step`, if any, to be built from."""
        tried = self.best_tried(step)
        return with_output(program, output_of(await self.read(tried))) if tried else program

    async def best_of_call(self, step: str, proposed: Program | None, cases: Sequence[str]) -> Built:
        """Return the best output that a proposer's call led to, with the code that wrote it.

        That is one of its tries, or a build of the program that it `proposed`. There must be one of the two.
        """
        tried = self.best_tried(step)
        if tried is None:
            assert proposed
            return await self.build(f"{step}/evaluate", proposed, cases)
        program = await self.read(tried)
        if proposed and code_of(proposed) != code_of(program):
            last = with_output(proposed, output_of(program))
            built, first = await self.build(f"{step}/last", last, cases)
            if first.score is not None and not self.evaluator.task.beats(tried.score or 0, first.score):
                return built, await self.score(f"{step}/evaluate", built, cases, first=first)
        return program, await self.score(f"{step}/evaluate", program, cases, first=tried)

    async def score(
        self, step: str, program: Program, cases: Sequence[str], *, first: Measurement
    ) -> Measurement:
        """Score a stored output on a fresh seed. What is known of its build comes from `first`."""

        async def work() -> Measurement:
            return with_build_facts(await self.evaluator.measure(f"{step}/scored", program, cases), first)

        inputs = (self.evaluator.task.digest(program), list(cases))
        return await self.run.journal.step(
            StepKind.MEASUREMENT, step, inputs, Measurement, work, lambda stored: stored.outcome != "error"
        )

    async def store(
        self, program: Program, measurement: Measurement, on_top_of: str | None = None
    ) -> StoredBuild:
        """Commit a program, if it has an output. On top of a candidate's commit, it can be another's."""
        commit = None
        if output_of(program):
            branch = f"{self.run.id}-build-{secrets.token_hex(8)}"
            commit = await self.run.ledger.repository.commit(branch, on_top_of, program, "Build")
        return StoredBuild(**dict(measurement), commit=commit, scorer=self.evaluator.task.scorer)

    async def read(self, stored: StoredBuild) -> Program:
        task = self.evaluator.task
        read = self.run.ledger.repository.read
        return await asyncio.to_thread(read, str(stored.commit), task.is_part_of_program, task.public)

    async def _store_if_better(self, built: Program, measurement: Measurement, to_beat: float) -> StoredBuild:
        is_better = measurement.score is not None and self.evaluator.task.beats(measurement.score, to_beat)
        return await self.store(built if is_better else {}, measurement)

    def _still_stands(self, stored: StoredBuild) -> bool:
        """An output always does. A failure may have come from a file or a limit that has changed since."""
        return stored.commit is not None or stored.scorer == self.evaluator.task.scorer


def with_build_facts(measurement: Measurement, build: Measurement) -> Measurement:
    """Add to the score of a stored output what was seen when it was built."""
    return measurement.model_copy(update={"log": build.log, "program_seconds": build.program_seconds})


async def give_original_an_output(evaluator: Evaluator, sandbox_name: str) -> None:
    """Give the user's own program its `output/`, or else that of a first build, outside any run."""
    task = evaluator.task
    if task.own_output:
        evaluator.original = with_output(task.program, task.own_output)
    elif task.keeps_output:
        evaluator.original, measurement = await evaluator.build(task.program, [], fresh_seed())
        require_valid_start(task, measurement, sandbox_name)
