"""A real Dask scheduler and workers, as separate processes, on evaluations that wait."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.overhead.rig import Rig, Row
from tests.cluster.dask import Dask

_WIDTH = 16
_GENERATIONS = 15
_WAIT_SECONDS = 1


def _timed_run(rig: Rig, workers: int) -> tuple[float, float, float]:
    """Its seconds from start to exit, and the coordinator's and the scheduler's CPU for one candidate."""
    place = rig.place()
    readings = []

    def note(number: int) -> None:
        if number in (2 * _WIDTH, _WIDTH * _GENERATIONS):
            readings.append([sum(psutil.Process(p.pid).cpu_times()[:2]) for p in (process, dask.scheduler)])

    place.account.on_request = note
    with Dask(Path(place.folder), workers) as dask:
        started = time.monotonic()
        options = ("--width", _WIDTH, "--generations", _GENERATIONS)
        build = ["sh", "-c", f"read line < program.py; exec sleep {_WAIT_SECONDS}"]
        process = place.research(*options, "--cluster", dask.address, build=build)
        made = json.loads(place.finish(process).printed)["candidates"]
        seconds = time.monotonic() - started
    own, scheduler = ((late - early) / (made - 2 * _WIDTH) for early, late in zip(*readings, strict=True))
    return seconds, own, scheduler


def cluster(rig: Rig) -> Iterator[Row]:
    (one, _, _) = _timed_run(rig, 1)
    (eight, own, scheduler) = _timed_run(rig, 8)
    result = f"{one / eight:.1f}x: {eight:.0f} against {one:.0f} s"
    yield Row("Speed of 8 workers against 1, on 240 evaluations of a second", result, "6x", one / eight >= 6)
    result = f"{own * 1000:.0f} ms without git, and {scheduler * 1000:.0f} ms in the scheduler"
    yield Row("The coordinator's CPU for one candidate there", result)
