"""Whole runs: what a candidate costs, whether that grows, and how busy the lanes are."""

import json
import os
import random
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from threading import Event
from typing import NamedTuple

import psutil

from benchmarks.overhead.rig import CLIENTS, Rig, Row
from benchmarks.overhead.server import EVOLVER, Account

_WIDTH = 4
_WARM_UP = 100
_SMALL = 1000
_LARGE = 10_000
_BUSY_WIDTH = 16
_BUSY_SECONDS = 90
_MEAN_REPLY_SECONDS = 3
# Git is a child as the sandbox is, and its cost is ours. This notes the wrapper's own time, and git's.
_TIMED_GIT = '#!/bin/bash\n{git} "$@"\ncode=$?\ntimes >> {log}\nexit $code\n'


class Cpu(NamedTuple):
    """Seconds."""

    own: float
    git: float
    steps: float


@dataclass
class Watched:
    """A run of `total` candidates, whose CPU is read before and after the last 900."""

    rig: Rig
    total: int

    def __post_init__(self) -> None:
        self.last_lap = Event()
        self._readings: list[Cpu] = []
        self.place = self.rig.place(Account(on_request=self._note))
        self._git_log = self.place.folder / "git.log"
        wrapper = self.place.folder / "git"
        wrapper.write_text(_TIMED_GIT.format(git=shutil.which("git"), log=self._git_log))
        wrapper.chmod(0o755)
        self.place.environment["PATH"] = f"{self.place.folder}:{os.defpath}"
        self._process = self.place.research("--width", _WIDTH, "--generations", self.total // _WIDTH)
        self.peak_mb = 0.0

    def _note(self, number: int) -> None:
        if number == self.total - _SMALL:
            self.last_lap.set()
        if number in (self.total - _SMALL + _WARM_UP, self.total):
            times = psutil.Process(self._process.pid).cpu_times()
            found = [
                sum(map(float, re.findall(r"m([\d.]+)s", x))) for x in self._git_log.read_text().splitlines()
            ]
            children = times.children_user + times.children_system
            self._readings.append(Cpu(times.user + times.system, sum(found[1::2]), children - sum(found)))

    def follow(self) -> bool:
        """Whether it is still running."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        if peak := re.findall(r"VmHWM:\s*(\d+)", status):
            self.peak_mb = int(peak[0]) * 1024 / 1e6
        return bool(peak)

    def finish(self) -> Cpu:
        """For one candidate."""
        if (made := json.loads(self.place.finish(self._process).printed)["candidates"]) != self.total:
            raise RuntimeError(f"{made} candidates were made, and not {self.total}")
        return Cpu(
            *((late - early) / (_SMALL - _WARM_UP) for early, late in zip(*self._readings, strict=True))
        )


def _openevolve(rig: Rig) -> float:
    """Seconds of CPU for one iteration, with its worker processes."""
    readings: list[float] = []

    def note(number: int) -> None:
        if number in (_WARM_UP, _SMALL):
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            readings.append(sum(sum(member.cpu_times()[:4]) for member in family))

    place = rig.place(Account(on_request=note))
    process = place.start(rig.peers, CLIENTS / "with_openevolve.py", EVOLVER, _SMALL, _WIDTH)
    place.finish(process)
    return float(readings[1] - readings[0]) / (_SMALL - _WARM_UP)


def candidate(rig: Rig) -> Iterator[Row]:
    theirs = _openevolve(rig) * 1000
    run = Watched(rig, _SMALL)
    cpu = run.finish()
    own, git, steps = (seconds * 1000 for seconds in cpu)
    ratio = (own + git) / theirs
    result = f"{ratio:.2f}x: {own + git:.1f} ms, {git:.1f} of it in git, against {theirs:.1f} ms"
    yield Row("Our CPU for one candidate, against OpenEvolve's for an iteration", result, "2x", ratio <= 2)
    yield Row("CPU for its two sandboxed steps, apart from that", f"{steps:.1f} ms")
    ledger = run.place.folder / "ledger"
    database = (ledger / "ledger.db").stat().st_size / _SMALL
    rest = sum(path.stat().st_size for path in ledger.rglob("*") if path.is_file()) / _SMALL - database
    result = f"{database / 1000:.1f} KB, and {rest / 1000:.1f} KB in git, the log and the reports"
    yield Row("Database bytes for a candidate whose brief repeats", result, "5 KB", database < 5000)


def growth(rig: Rig) -> Iterator[Row]:
    """The small run starts as the large one begins its last 1,000, so that both meet the same noise."""
    large = Watched(rig, _LARGE)
    while not large.last_lap.wait(1) and large.follow():
        pass
    small = Watched(rig, _SMALL)
    while any([large.follow(), small.follow()]):
        time.sleep(0.01)
    late, early = ((cpu.own + cpu.git) * 1000 for cpu in (large.finish(), small.finish()))
    result = f"{late / early:.2f}x: {late:.1f} against {early:.1f} ms"
    yield Row("CPU for one candidate at 10,000, against 1,000", result, "1.1x", late / early <= 1.1)
    ratio = large.peak_mb / small.peak_mb
    result = f"{ratio:.2f}x: {large.peak_mb:.0f} against {small.peak_mb:.0f} MB"
    yield Row("Peak memory of those runs", result, "1.25x", ratio <= 1.25)


def lanes(rig: Rig) -> Iterator[Row]:
    """A lane counts as busy only while it has a request at the server."""
    times = random.Random(0)
    place = rig.place(Account(delay=lambda: times.lognormvariate(-0.5, 1) * _MEAN_REPLY_SECONDS))
    place.finish(place.research("--width", _BUSY_WIDTH, "--minutes", _BUSY_SECONDS / 60))
    first = min(place.account.spans)[0]
    last = max(place.account.spans)[0]
    busy = sum(min(end, last) - start for start, end in place.account.spans) / (last - first) / _BUSY_WIDTH
    replies = sorted(end - start for start, end in place.account.spans)
    result = f"{busy:.1%}; the median reply took {median(replies):.1f} s, and the slowest {replies[-1]:.0f}"
    yield Row("Share of time that 16 lanes are busy", result, "90%", busy >= 0.9)
