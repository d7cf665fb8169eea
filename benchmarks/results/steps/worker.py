"""The process that a solver runs in. It confines itself, and then answers the problems that it is sent.

Once the solver is imported, nothing here can be trusted, the seconds that it reports included.
"""

import os
import pickle
import struct
import sys
import time
from importlib import import_module
from pathlib import Path

from benchmarks.results.steps import answers
from harness.sandbox.confinement import landlock

READY = b"."
HEADER = struct.Struct("dQ")
"""What comes before an answer: the seconds by this process's own clock, and the answer's length."""

_SYSTEM_FOLDERS = ("/usr", "/lib", "/lib64", "/bin", "/etc", "/nix/store", "/sys", "/proc", "/dev/urandom")


def confine() -> None:
    """Give up the step's inputs and outputs.

    Landlock binds only this thread and later ones, so this must come before NumPy is imported.
    """
    readable = [*_SYSTEM_FOLDERS, sys.prefix, sys.base_prefix, *sys.path]
    landlock.restrict(
        readable=[path for path in readable if os.path.exists(path)],
        writable=[os.environ["TMPDIR"], os.devnull],
        listable=[],
        network="none",
    )
    if _can_list(os.environ["HARNESS_IN"]):
        sys.exit("the solver cannot be kept from the inputs: they are in a folder that Python needs")


def _can_list(folder: str) -> bool:
    try:
        list(Path(folder).iterdir())
    except PermissionError:
        return False
    return True


def serve() -> None:
    problems, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the solver prints is no answer
    solver = import_module("solver").Solver()
    while True:
        replies.write(READY)
        replies.flush()
        if not problems.peek(1):
            return
        problem = pickle.load(problems)
        started = time.perf_counter()
        answer = answers.as_plain_data(solver.solve(problem))
        seconds = time.perf_counter() - started
        data = answers.encode(answer)
        replies.write(HEADER.pack(seconds, len(data)))
        replies.write(data)
        replies.flush()
        del problem, answer, data  # now, and not in the next problem's time


if __name__ == "__main__":
    confine()
    serve()
