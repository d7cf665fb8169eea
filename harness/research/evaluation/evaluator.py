"""Asking for measurements, and deciding whose fault a failed one is."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from harness.errors import FailClosedError
from harness.events.stream import warn
from harness.ledger.candidates import CandidateStatus
from harness.ledger.journal import StepKind
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.measurement import Measurement, average, total_seconds
from harness.research.evaluation.pipeline import fresh_seed
from harness.research.task.definition import Program, Task
from harness.runtime.context import RunContext

_MIN_REPEATS = 3
_MAX_NOISY_REPEATS = 12
_RETRIES_AFTER_CRASH = 2
_BAD_SEEDS_IN_A_ROW = 4
_QUICK_CRASH_SECONDS = 30

Evaluate = Callable[[Program, Sequence[str], int], Awaitable[Measurement]]
"""Runs one evaluation, on this machine or on a cluster, given the program, the cases and the seed."""


class Evaluator:
    """Measures programs, a limited number at a time, and keeps each result in the run's journal."""

    def __init__(
        self, task: Task, evaluate: Evaluate, run: RunContext | None, *, concurrency: int | None = None
    ) -> None:
        """Make an evaluator. With no `run`, nothing is journalled.

        `concurrency` is one for each core by default. The task's `max_concurrent` comes before either.
        """
        self.task = task
        self._evaluate = evaluate
        self._run = run
        self._slots = asyncio.Semaphore(task.settings.max_concurrent or concurrency or _usable_cores())

    async def measure(
        self, step: str, program: Program, cases: Sequence[str], seed: int | None = None
    ) -> Measurement:
        """Evaluate a program once, as the journal step `step`, on a fresh seed unless one is given."""
        cases = list(cases)

        async def evaluate() -> Measurement:
            async with self._slots:
                return await self._evaluate(program, cases, fresh_seed() if seed is None else seed)

        if self._run is None:
            return await evaluate()
        inputs = (self.task.digest(program), cases, seed)
        return await self._run.journal.step(
            StepKind.MEASUREMENT, step, inputs, Measurement, evaluate, _is_verdict
        )

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Hold one of this machine's places for work that is not timed, such as a role's command."""
        async with self._slots:
            yield

    async def try_out(self, program: Program, cases: Sequence[str], seed: int) -> Measurement:
        """Evaluate a role's work in progress, on a `try_out_seed`. This is no score for a candidate."""
        async with self._slots:
            return await self._evaluate(program, list(cases), seed)

    async def estimate(self, step: str, program: Program, cases: Sequence[str]) -> Measurement:
        """Measure a program several times, and return the mean, or else the first failure.

        The first repeats show whether the scorer is noisy. If it is, there are more. They are taken one by
        one, or they would slow each other and spoil a timing.
        """
        repeats: list[Measurement] = []
        while self._needs_another_repeat(repeats):
            repeat_step = f"{step}/{len(repeats)}" if repeats else step
            if program == self.task.program:
                measurement = await self.measure_original(repeat_step, cases)
            else:
                measurement = await self.measure(repeat_step, program, cases)
            if measurement.outcome != "valid":
                return measurement
            repeats.append(measurement)
        return average(repeats)

    async def measure_original(self, step: str, cases: Sequence[str]) -> Measurement:
        """Measure the user's own program. After a quick crash of the scorer, try another seed."""
        measurement = await self.measure(step, self.task.program, cases)
        for number in range(1, _BAD_SEEDS_IN_A_ROW):
            if measurement.outcome != "error" or measurement.seconds > _QUICK_CRASH_SECONDS:
                break
            warn("the scorer crashed, so another seed is tried", detail=measurement.feedback)
            measurement = await self.measure(f"{step}/seed/{number}", self.task.program, cases)
        return measurement

    def _needs_another_repeat(self, repeats: Sequence[Measurement]) -> bool:
        if len(repeats) < _MIN_REPEATS:
            return True
        has_time = total_seconds(repeats) < self.task.settings.confirm_seconds
        return has_time and len(repeats) < _MAX_NOISY_REPEATS and bool(average(repeats).error)

    def check_not_interrupted(self) -> None:
        """Raise if the user has asked the run to stop. Call it between the measurements of a long series."""
        if self._run:
            self._run.stop.check_not_interrupted()

    async def forget_measurements(self, step: str) -> None:
        """Drop the stored measurements below `step`, so that a resume takes them again."""
        if self._run:
            await self._run.journal.forget_under(step)

    async def is_real_failure(
        self, step: str, program: Program, cases: Sequence[str], measurement: Measurement
    ) -> bool:
        """Whether a measurement counts as a failure of a program that has passed before.

        The scorer's verdict does. A crash or a timeout may be the machine's, so it must happen again.
        """
        if measurement.outcome != "invalid":
            return False
        if not measurement.build_failed:
            return True
        for number in range(_RETRIES_AFTER_CRASH):
            retry = await self.measure(f"{step}/again/{number}", program, cases, measurement.seed)
            if retry.outcome == "invalid":
                return True
        return False

    async def is_bad_seed(self, step: str, failure: Measurement) -> bool:
        """Whether the user's own program has no score on the seed of `failure` either."""
        control = await self.measure(f"{step}/own", self.task.program, [], failure.seed)
        return control.outcome != "valid"

    async def is_at_fault(
        self, step: str, program: Program, cases: Sequence[str], failure: Measurement
    ) -> bool:
        """Whether a program's failure is real, and on a seed that the user's own program passes."""
        if not await self.is_real_failure(step, program, cases, failure):
            return False
        return not await self.is_bad_seed(step, failure)

    async def require_valid(
        self,
        step: str,
        measurement: Measurement,
        *,
        leader: Program,
        cases: Sequence[str],
        if_invalid: CandidateStatus,
    ) -> None:
        """Eliminate a candidate whose measurement is not valid, or stop the run if the scorer is broken."""
        if measurement.outcome == "invalid":
            raise EliminatedError(if_invalid, measurement.feedback)
        if measurement.outcome == "error":
            # Odd output can trip a scorer. One that fails on the leader too is broken.
            await self._require_working_scorer(f"{step}/control", leader, cases)
            raise EliminatedError(CandidateStatus.SCORER_ERROR, measurement.feedback)

    async def _require_working_scorer(self, step: str, leader: Program, cases: Sequence[str]) -> None:
        """Stop the run if the scorer fails the leader on several seeds in a row. A few may just be bad."""
        for number in range(_BAD_SEEDS_IN_A_ROW):
            control = await self.measure(f"{step}/{number}" if number else step, leader, cases)
            if control.outcome != "error":
                return
        raise FailClosedError(f"the scorer no longer works: {control.feedback}")


def _is_verdict(measurement: Measurement) -> bool:
    """Whether a stored measurement may be replayed. A scorer's crash is measured again."""
    return measurement.outcome != "error"


def _usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
