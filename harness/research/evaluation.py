"""Asking for measurements: each is journalled, and waits its turn on this machine or on a cluster."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Sequence

from harness.ledger.journal import Journal
from harness.research.measurement import Measurement, mean_of
from harness.research.steps import fresh_seed
from harness.research.task import Program, Task

_REPEATS = (3, 12)

Measure = Callable[[Program, Sequence[str], int], Awaitable[Measurement]]
"""Is given the program, the cases and the seed."""


class Evaluator:
    def __init__(
        self,
        task: Task,
        measure: Measure,
        journal: Journal | None,
        at_once: int | None = None,
        measure_new: Measure | None = None,
    ) -> None:
        """`at_once` is one for each core by default. The task's `max_concurrent` comes before either."""
        self._task, self._journal = task, journal
        self._measure, self._measure_new = measure, measure_new or measure
        self._slots = asyncio.Semaphore(task.settings.max_concurrent or at_once or _usable_cores())

    async def measure(
        self, step: str, program: Program, cases: Sequence[str], seed: int | None = None, is_new: bool = False
    ) -> Measurement:
        """On a fresh seed, unless one is given. `is_new` is for a program that has never been measured."""
        cases, measure = list(cases), self._measure_new if is_new else self._measure

        async def work() -> Measurement:
            async with self._slots:
                return await measure(program, cases, fresh_seed() if seed is None else seed)

        if self._journal is None:
            return await work()
        return await self._journal.step(step, (self._task.digest(program), cases, seed), Measurement, work)

    async def estimate(self, step: str, program: Program, cases: Sequence[str]) -> Measurement:
        """Repeats show whether the scorer is noisy. If it is, there are more, and their mean counts."""
        repeats = [await self.measure(step, program, cases)]
        for wanted in _REPEATS:
            if repeats[0].outcome == "valid":
                more = (self.measure(f"{step}/{n}", program, cases) for n in range(len(repeats), wanted))
                repeats += await asyncio.gather(*more)
            if failed := next((repeat for repeat in repeats if repeat.outcome != "valid"), None):
                return failed
            if not mean_of(repeats).error:
                break
        return mean_of(repeats)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
