"""The build step of another tool's task. It alone writes the result, and it loads none of the task's code."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import Any

from . import benchmark_run
from .processes import finish, take_charge
from .report import read_signed

_THREAD_CAPS = (
    *("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "NUMEXPR_MAX_THREADS", "VECLIB_MAXIMUM_THREADS", "GOTO_NUM_THREADS"),
)


def main() -> None:
    tool, orders, out = sys.argv[1], json.loads(sys.argv[2]), os.environ["HARNESS_OUT"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HARNESS_")}
    take_charge()
    if tool == "benchmark":
        result = benchmark_run.run(orders, environment)
    else:
        result = _evaluate(tool, orders, environment | _tools_variables(orders))
    if os.listdir(out):
        sys.exit("the program wrote to the folder for our result, so its score does not count")
    if not result["valid"]:
        print(result["feedback"], file=sys.stderr)
    with open(os.path.join(out, "result"), "x", encoding="utf-8") as file:
        json.dump(result, file)


def _tools_variables(orders: dict[str, Any]) -> dict[str, str]:
    variables: dict[str, str] = orders.get("environment", {})
    if "jobs" in orders:  # ShinkaEvolve shares the cores among its jobs, unless it is told a number
        threads = orders["threads"] or max(1, (os.cpu_count() or 1) // orders["jobs"])
        variables = variables | dict.fromkeys(_THREAD_CAPS, str(threads))
    return variables


def _evaluate(tool: str, orders: dict[str, Any], environment: dict[str, str]) -> dict[str, Any]:
    orders["is_original"] = os.environ.get("HARNESS_IS_ORIGINAL") == "1"
    key, worker = os.urandom(32).hex(), os.path.join(os.environ["HARNESS_BRIDGES"], "worker.py")
    given = {"tool": tool, "orders": orders, "key": key, "started": time.time()}
    with tempfile.TemporaryFile() as report:
        given |= {"candidate": _place_candidate(orders), "descriptor": report.fileno()}
        process = subprocess.Popen(
            [sys.executable, "-B", worker], stdin=subprocess.PIPE, env=environment, pass_fds=[report.fileno()]
        )
        assert process.stdin
        with process.stdin:
            process.stdin.write(json.dumps(given).encode())
        code, _ = finish(process)
        if code:
            sys.exit(code)
        return read_signed(key, report.fileno()) or sys.exit(
            "the evaluation was ended before the evaluator gave its result"
        )


def _place_candidate(orders: dict[str, Any]) -> str:
    """Gives it a name like the one its tool would, in a folder with nothing to mistake for the original.

    It is linked and not copied, so that the file is opened only if the evaluator opens it.
    """
    folder = os.environ["HARNESS_CANDIDATE"]
    source, placed = os.path.join(folder, orders["program"]), os.path.join(folder, orders["placed_as"])
    os.makedirs(os.path.dirname(placed), exist_ok=True)
    try:
        os.link(source, placed)
    except OSError:
        os.symlink(source, placed)
    return placed
