"""Asking for measurements: each waits for a slot, runs here or on a cluster, and goes into the journal."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import partial

from harness.ledger import candidates
from harness.ledger.journal import StepKind
from harness.ledger.outputs import with_output
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.noise import Noise
from harness.research.evaluation.paired_test import is_slow
from harness.research.evaluation.seeds import fresh_seed
from harness.research.evaluation.slots import Slots
from harness.research.evaluation.step_runner import StepRunner
from harness.research.evaluation.user_tests import UserTests
from harness.research.limits import MAX_WIDTH
from harness.research.task.definition import Program, Task
from harness.runtime.context import RunContext
from harness.workspace.check_result import SuiteResult

_POOLED_SERIES = 10
"""How many of the latest series of measurements tell the noise. Older ones may be of another machine."""


class Evaluator:
    """Measures and tests programs, a limited number at a time, and keeps each result in the run's journal.

    A benchmark is timed work: while it runs, no tests do, and no role's command.
    """

    def __init__(
        self, task: Task, runner: StepRunner, run: RunContext | None, *, is_on_cluster: bool = False
    ) -> None:
        """Make an evaluator. With no `run`, nothing is journalled."""
        self.task = task
        self.original: Program = task.program
        """The user's own program. If its output is the answer, that is added before the baseline."""
        self.tests = UserTests(task=task, run_tests=self._run_tests, journal=run.journal if run else None)
        self._runner = runner
        self._run = run
        self._is_on_cluster = is_on_cluster
        self._is_timed = task.settings.bench is not None and not is_on_cluster
        limit = task.settings.max_concurrent
        if is_on_cluster:
            # With `[bench]`, the cluster keeps timed work apart, and applies the limit to each machine.
            self._step_slots = Slots(untimed=MAX_WIDTH if task.settings.bench else limit or MAX_WIDTH)
            self._local_slots = Slots(untimed=usable_cores())
        else:
            self._step_slots = self._local_slots = Slots(untimed=limit or usable_cores(), timed=limit or 1)
        self.spare_slots = 0 if is_on_cluster else max(1, (limit or usable_cores()) - 1)
        """How many `build_if_idle` may be asked for at once. A cluster is shared, so it has none."""

    async def measure(
        self, step: str, program: Program, cases: Sequence[str], seed: int | None = None
    ) -> Measurement:
        """Evaluate a program once, as the journal step `step`, on a fresh seed unless one is given."""
        [measurement] = await self.measure_in_turn({step: program}, cases, seed)
        return measurement

    async def measure_in_turn(
        self,
        programs: Mapping[str, Program],
        cases: Sequence[str],
        seed: int | None = None,
        *,
        keeps_logs: bool = True,
    ) -> list[Measurement]:
        """Evaluate programs on one seed, with no other work between them, up to the first that fails.

        `programs` is by journal step.
        """
        cases = list(cases)
        measurements: list[Measurement] = []
        taken: dict[tuple[str, int], Measurement] = {}

        async def evaluate(step: str, seed: int | None) -> Measurement:
            if not taken:  # only now, since a step that is replayed need not wait
                await slot.enter_async_context(self._step_slots.hold(is_timed=self._is_timed))
            seed = fresh_seed() if seed is None else seed
            if (step, seed) not in taken:
                # A cluster gets the rest as one job, for one worker. Here, each is stored before the next.
                steps = list(programs)[len(measurements) :] if self._is_on_cluster else [step]
                results = await self._runner.measure_in_turn([programs[each] for each in steps], cases, seed)
                taken.update({(each, seed): result for each, result in zip(steps, results, strict=False)})
            measurement = taken[step, seed]
            return measurement if keeps_logs else measurement.model_copy(update={"log": ""})

        async with AsyncExitStack() as slot:
            for step, program in programs.items():
                work = partial(evaluate, step, seed)
                if self._run:
                    inputs = (self.task.digest(program), cases, seed)
                    measurement = await self._run.journal.step(
                        StepKind.MEASUREMENT, step, inputs, Measurement, work, _is_verdict
                    )
                else:
                    measurement = await work()
                measurements.append(measurement)
                if measurement.outcome != "valid":
                    break
                seed = measurement.seed
        return measurements

    def slot(self) -> AbstractAsyncContextManager[None]:
        """Hold one of this machine's places for work that is not timed, such as a role's command."""
        return self._local_slots.hold()

    async def try_out(self, program: Program, cases: Sequence[str], seed: int) -> Measurement:
        """Test and evaluate a role's work in progress, on a `try_out_seed`. This is no candidate's score."""
        [measurement] = await self.try_out_beside(program, [], cases, seed)
        return measurement

    async def try_out_beside(
        self, program: Program, others: Sequence[Program], cases: Sequence[str], seed: int
    ) -> list[Measurement]:
        """Like `try_out`. If the program is valid, the `others` are measured right after it, untested."""
        if failure := await self.tests.find_failure(None, program):
            return [Measurement(outcome="invalid", seed=seed, feedback=failure)]
        async with self._step_slots.hold(is_timed=self._is_timed):
            return await self._runner.measure_in_turn([program, *others], list(cases), seed)

    async def build(self, program: Program, cases: Sequence[str], seed: int) -> tuple[Program, Measurement]:
        """Build a program from the output that it has, and return it with the new one, and that one's score.

        If the build fails, it has no output. Nothing is journalled: `OutputBuilds` does that.
        """
        async with self._step_slots.hold():
            return await self._build(program, cases, seed)

    async def build_if_idle(
        self, program: Program, cases: Sequence[str]
    ) -> tuple[Program, Measurement] | None:
        """Like `build`, but it gives up, and returns None, as soon as other work would have to wait."""
        return await self._step_slots.run_if_idle(partial(self._build, program, cases, fresh_seed()))

    async def _build(self, program: Program, cases: Sequence[str], seed: int) -> tuple[Program, Measurement]:
        measurement, output = await self._runner.build(program, list(cases), seed)
        return with_output(program, output), measurement

    async def profile(self, program: Program) -> str:
        """Say where the benchmark spends its time in a program. Empty if that cannot be told."""
        async with self._step_slots.hold(is_timed=self._is_timed):
            return await self._runner.profile(program)

    async def _run_tests(self, program: Program) -> SuiteResult:
        async with self._step_slots.hold():
            return await self._runner.test(program, self.tests.original)

    def is_slow(self, measurement: Measurement) -> bool:
        """Whether evaluations like this one take so long that they get few repeats."""
        return is_slow(measurement.seconds, self.task.settings.confirm_seconds)

    def known_noise(self) -> Noise:
        """Pool the noise that this scorer has shown lately, in this run and in earlier ones."""
        if self._run is None:
            return Noise()
        records = self._run.database.read(candidates.with_noisy_means, self.task.scorer, _POOLED_SERIES)
        return Noise.pooled(
            Noise.within(
                mean=record.score or 0, error=record.statistics.error, repeats=record.statistics.repeats
            )
            for record in records
        )

    def check_not_interrupted(self) -> None:
        """Raise if the user has asked the run to stop. Call it between the measurements of a long series."""
        if self._run:
            self._run.stop.check_not_interrupted()

    async def forget_measurements(self, step: str) -> None:
        """Drop the stored measurements below `step`, so that a resume takes them again."""
        if self._run:
            await self._run.journal.forget_under(step)


def _is_verdict(measurement: Measurement) -> bool:
    """Whether a stored measurement may be replayed. A scorer's crash is measured again."""
    return measurement.outcome != "error"


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
