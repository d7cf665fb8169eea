"""Whole runs on a generated repository of Django's shape, with a benchmark that takes no time."""

import itertools
import json
import random
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.overhead.rig import HARNESS, Rig, Row
from benchmarks.overhead.server import Account

_TARGETS = {"bubblewrap": 0.25, "landlock": 0.5}
_CANDIDATES = 20
_COPIES = 3
# For each part of the tree: its files, their mean bytes, and how many share a folder.
_PARTS = {
    "package/code/{}.py": (900, 6500, 5),
    "package/locale/{}.po": (2700, 6500, 1),
    "tests/{}.py": (2500, 5500, 4),
    "docs/{}.txt": (800, 10_000, 16),
}
_TASK = """goal = "Lower the score."
direction = "minimize"
editable = ["program.py", "package/code/**"]
bench.command = "read name value < program.py; test $name = VALUE && echo score: 1"
bench.metric = "score"
"""


def _write_repository(folder: Path) -> None:
    sizes = random.Random(0)
    for pattern, (files, mean_bytes, per_folder) in _PARTS.items():
        for number in range(files):
            group = number // per_folder
            path = folder / pattern.format(f"part{group // 30}/folder{group}/file{number}")
            path.parent.mkdir(parents=True, exist_ok=True)
            function = f"def function_{number}(value):\n    return value + {number}  # {'words ' * 12}\n"
            path.write_text(function * round(sizes.expovariate(len(function) / mean_bytes)))
    (folder / "program.py").write_text("VALUE = 0\n")
    (folder / "task.toml").write_text(_TASK)


def _seconds_to_copy_and_remove(folder: Path) -> float:
    """In the temporary folder, which is where a run keeps its trees."""
    with TemporaryDirectory() as scratch:
        started = time.monotonic()
        subprocess.run(["cp", "-R", folder, f"{scratch}/copy"], check=True)
        subprocess.run(["rm", "-r", f"{scratch}/copy"], check=True)
        return time.monotonic() - started


def _seconds_for_a_candidate(rig: Rig, folder: Path, sandbox: str) -> float:
    """From one request for a proposal to the next, in one lane."""
    asked_at: list[float] = []
    place = rig.place(Account(on_request=lambda _: asked_at.append(time.monotonic())))
    place.environment["HARNESS_SANDBOX"] = sandbox
    options = ("--budget", 10_000, "--patience", 10**6, "--width", 1, "--generations", _CANDIDATES)
    ended = place.run(HARNESS, "run", folder, "--routes", "routes.toml", "--json", *options)
    if (made := json.loads(ended.printed)["candidates"]) != _CANDIDATES:
        raise RuntimeError(f"{made} candidates were made, and not {_CANDIDATES}")
    return median(late - early for early, late in itertools.pairwise(asked_at))


def trees(rig: Rig) -> Iterator[Row]:
    folder = rig.scratch / "large"
    _write_repository(folder)
    for sandbox, target in _TARGETS.items():
        ours = _seconds_for_a_candidate(rig, folder, sandbox)
        copying = median(_seconds_to_copy_and_remove(folder) for _ in range(_COPIES))
        yield Row(
            f"Our time for a candidate on 6,900 files under {sandbox}, against one copy and removal of them",
            f"{ours / copying:.2f}x: {ours:.2f} against {copying:.2f} s",
            f"{target}x",
            ours / copying <= target,
        )
