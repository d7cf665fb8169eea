"""Asking for measurements: each is journalled, and waits its turn on this machine or on a cluster."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn

from harness.errors import FailClosedError
from harness.ledger.candidates import CandidateStatus
from harness.ledger.journal import Journal, StepKind
from harness.research.evaluation.measurement import Measurement, mean_of
from harness.research.evaluation.pipeline import fresh_seed
from harness.research.evaluation.scored_candidate import EliminatedError
from harness.research.task.model import Program, Task

_FEWEST_REPEATS = 3
_NOISY_REPEATS = 12
_TRIES_AFTER_A_CRASH = 2

Measure = Callable[[Program, Sequence[str], int], Awaitable[Measurement]]
"""Is given the program, the cases and the seed."""


class Evaluator:
    def __init__(
        self,
        task: Task,
        measure: Measure,
        journal: Journal | None,
        at_once: int | None = None,
        check_not_interrupted: Callable[[], None] = lambda: None,
    ) -> None:
        """`at_once` is one for each core by default. The task's `max_concurrent` comes before either."""
        self.check_not_interrupted = check_not_interrupted
        """For those that take many measurements, to call between them."""
        self._task = task
        self._measure = measure
        self._journal = journal
        self._slots = asyncio.Semaphore(task.settings.max_concurrent or at_once or _usable_cores())

    async def measure(
        self, step: str, program: Program, cases: Sequence[str], seed: int | None = None
    ) -> Measurement:
        """On a fresh seed, unless one is given. A scorer's crash is no verdict, so it is not replayed."""
        cases = list(cases)

        async def work() -> Measurement:
            async with self._slots:
                return await self._measure(program, cases, fresh_seed() if seed is None else seed)

        if self._journal is None:
            return await work()
        inputs = (self._task.digest(program), cases, seed)
        return await self._journal.step(
            StepKind.MEASUREMENT, step, inputs, Measurement, work, lambda found: found.outcome != "error"
        )

    async def really_fails(
        self, step: str, program: Program, cases: Sequence[str], found: Measurement
    ) -> bool:
        """Whether `found` counts against a program that has passed before.

        The scorer's verdict does. A crash or a timeout may be the machine's, so it must happen again.
        """
        if found.outcome != "invalid" or not found.build_failed:
            return found.outcome == "invalid"
        for number in range(_TRIES_AFTER_A_CRASH):
            if (
                await self.measure(f"{step}/again/{number}", program, cases, found.seed)
            ).outcome == "invalid":
                return True
        return False

    async def is_bad_seed(self, step: str, found: Measurement) -> bool:
        """Whether the user's own program has no score on that seed either."""
        return (await self.measure(f"{step}/own", self._task.program, [], found.seed)).outcome != "valid"

    async def is_at_fault(
        self, step: str, program: Program, cases: Sequence[str], found: Measurement
    ) -> bool:
        """Whether it really fails, on a seed that the user's own program passes."""
        return await self.really_fails(step, program, cases, found) and not await self.is_bad_seed(
            step, found
        )

    async def give_up(self, step: str, found: Measurement) -> NoReturn:
        """Stop the run, since the measurements below `step` keep failing. A resume takes them again."""
        if self._journal:
            await self._journal.forget_under(step)
        raise FailClosedError(f"the task no longer gives a score on most seeds: {found.why_not_valid}")

    async def require_valid(
        self, step: str, found: Measurement, leader: Program, cases: Sequence[str], fate: CandidateStatus
    ) -> None:
        """Eliminate a candidate whose measurement is not valid, unless the scorer itself is broken."""
        if found.outcome == "invalid":
            raise EliminatedError(fate, found.feedback)
        if found.outcome == "error":
            # Odd output can trip a scorer. One that fails on the leader too is broken.
            control = await self.measure(f"{step}/control", leader, cases)
            if control.outcome == "error":
                raise FailClosedError(f"the scorer no longer works: {control.feedback}")
            raise EliminatedError(CandidateStatus.SCORER_ERROR, found.feedback)

    async def estimate(self, step: str, program: Program, cases: Sequence[str]) -> Measurement:
        """Repeats show whether the scorer is noisy. If it is, there are more, and their mean counts.

        They are taken one by one, or they would slow each other and spoil a timing.
        """
        repeats: list[Measurement] = []
        while len(repeats) < _FEWEST_REPEATS or self._wants_more(repeats):
            found = await self.measure(f"{step}/{len(repeats)}" if repeats else step, program, cases)
            if found.outcome != "valid":
                return found
            repeats.append(found)
        return mean_of(repeats)

    def _wants_more(self, repeats: Sequence[Measurement]) -> bool:
        has_time = sum(found.seconds for found in repeats) < self._task.settings.confirm_seconds
        return has_time and len(repeats) < _NOISY_REPEATS and bool(mean_of(repeats).error)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
