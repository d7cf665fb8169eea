"""Scoring a finished solver as AlgoTune does, on inputs that are drawn after the search has ended."""

import asyncio
import json
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from benchmarks.results.checkout import AlgoTuneTask
from benchmarks.results.steps.timer import Seconds
from benchmarks.results.task_folder import TaskWriter
from harness.errors import FailClosedError
from harness.files import File
from harness.research.evaluation.placement import make_local_pipeline
from harness.research.evaluation.seeds import fresh_seed
from harness.research.task.loading import load_task
from harness.text import say

INPUTS = 100
REPEATS = 10
_MAX_BATCH = 10
"""The most problems in one evaluation. Some take 200 MB of disk each."""

_Timings = list[tuple[Seconds, Seconds]]
"""The reference's time and the solver's, for each repeat of one problem."""


class HeldOutScore(BaseModel):
    """A solver's mean speed-up by each clock. Both are None if it failed on any input."""

    inside: float | None = None
    outside: float | None = None


def score_held_out(
    task: AlgoTuneTask, solver: bytes, writer: TaskWriter, folder: Path, *, inputs: int, repeats: int
) -> HeldOutScore:
    """Time a solver on fresh problems, with a new sandbox for each repeat so that nothing is remembered."""
    problems: list[_Timings] = []
    while len(problems) < inputs:
        say(f"{task.name}: timing held-out inputs, {len(problems)} of {inputs} done")
        writer.write(task, folder, count=min(inputs - len(problems), _MAX_BATCH), lists_times=True)
        batch = asyncio.run(_time_batch(folder, solver, repeats))
        if batch is None:
            return HeldOutScore()
        problems += batch
    return mean_speedups(problems)


def mean_speedups(problems: Sequence[_Timings]) -> HeldOutScore:
    """Take the best of each problem's repeats, and then the mean of the problems' speed-ups."""
    inside, outside = [], []
    for timings in problems:
        reference, solver = zip(*timings, strict=True)
        inside.append(min(each.inside for each in reference) / min(each.inside for each in solver))
        outside.append(min(each.outside for each in reference) / min(each.outside for each in solver))
    return HeldOutScore(inside=fmean(inside), outside=fmean(outside))


async def _time_batch(folder: Path, solver: bytes, repeats: int) -> list[_Timings] | None:
    """Return the timings of one seed's problems, or None if the solver fails on any."""
    no_ledger = folder.with_name("ledger")
    pipeline = await make_local_pipeline(
        load_task(folder, no_ledger), no_ledger, sandboxed=True, cluster=None
    )
    seed = fresh_seed()
    rounds = []
    try:
        for _ in range(repeats):
            measurement = await pipeline.measure({"solver.py": File(solver)}, [], seed)
            if measurement.outcome == "error":
                raise FailClosedError(f"the held-out inputs could not be scored: {measurement.feedback}")
            if measurement.outcome == "invalid":
                say(f"the solver failed on held-out inputs: {measurement.feedback}")
                return None
            pairs = [(Seconds(*old), Seconds(*new)) for old, new in json.loads(measurement.feedback)]
            if not all(math.isfinite(new.inside) and 0 < new.inside <= new.outside for _, new in pairs):
                say("the solver reported a time that cannot be true")
                return None
            rounds.append(pairs)
    finally:
        pipeline.close()
    return [list(timings) for timings in zip(*rounds, strict=True)]
