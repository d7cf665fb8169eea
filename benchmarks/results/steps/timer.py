"""Timing the `solver.py` of the current folder, from another process than the one that it runs in."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.results.steps import worker
from harness.sandbox.confinement.kernel import check_result, libc

WARM_UP_FILE = "warm-up"
TIMES_FILE = "times.json"
_PIPE_BYTES = 1 << 20
_PR_SET_DUMPABLE = 4


class Seconds(NamedTuple):
    """How long one problem took, by two clocks."""

    outside: float
    """From sending the problem's first byte to receiving the answer's last. A solver cannot forge it."""
    inside: float
    """The call alone, as AlgoTune times it. The solver's own process reports it."""


def problem_files() -> list[Path]:
    return sorted(Path(os.environ["HARNESS_IN"]).glob("problem-*"))


def time_solver(answer_folder: Path | None) -> list[Seconds]:
    """Warm a new solver up on one problem, and then time it once on each of the others."""
    times = []
    with _start_worker() as process:
        _solve(process, Path(os.environ["HARNESS_IN"], WARM_UP_FILE).read_bytes())
        for file in problem_files():
            answer, seconds = _solve(process, file.read_bytes())
            times.append(seconds)
            if answer_folder:
                (answer_folder / file.name).write_bytes(answer)
    return times


def write_times(folder: Path, times: list[Seconds]) -> None:
    (folder / TIMES_FILE).write_text(json.dumps(times))


def read_times(folder: Path) -> list[Seconds]:
    return [Seconds(*pair) for pair in json.loads((folder / TIMES_FILE).read_text())]


@contextmanager
def _start_worker() -> Iterator["subprocess.Popen[bytes]"]:
    own_folder = tempfile.mkdtemp()
    # Our memory holds each problem before its clock starts, so no other process may read that.
    check_result(libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0), "prctl")
    environment = os.environ | dict.fromkeys(("TMPDIR", "HOME", "NUMBA_CACHE_DIR"), own_folder)
    process = subprocess.Popen(
        [sys.executable, "-m", worker.__name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pipesize=_PIPE_BYTES,
        env=environment,
    )
    try:
        yield process
    except (EOFError, BrokenPipeError):
        process.wait()  # for its traceback
        sys.exit(1)
    finally:
        process.kill()


def _solve(process: "subprocess.Popen[bytes]", problem: bytes) -> tuple[bytes, Seconds]:
    assert process.stdin
    _receive(process, len(worker.READY))
    started = time.perf_counter()
    process.stdin.write(problem)
    process.stdin.flush()
    inside, length = worker.HEADER.unpack(_receive(process, worker.HEADER.size))
    answer = _receive(process, length)
    return answer, Seconds(outside=time.perf_counter() - started, inside=inside)


def _receive(process: "subprocess.Popen[bytes]", length: int) -> bytes:
    assert process.stdout
    data = process.stdout.read(length)
    if len(data) < length:
        raise EOFError
    return data
