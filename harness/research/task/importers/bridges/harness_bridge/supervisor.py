"""The build step of an imported task: runs a bridge, and writes its result to $HARNESS_OUT.

Only this process writes the result, and it loads none of the task's code.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import TYPE_CHECKING

from . import benchmark_run
from .processes import become_subreaper, wait_and_kill_orphans
from .signed_result import read_signed

if TYPE_CHECKING:
    from .schemas import BridgeResult, ShinkaOptions, WorkerOptions, WorkerRequest

_KEY_BYTES = 32
_THREAD_LIMIT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMEXPR_MAX_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "GOTO_NUM_THREADS",
)


def main() -> None:
    """Run the bridge that the command line names. The scorer hash covers this function's import path."""
    bridge = sys.argv[1]
    options = json.loads(sys.argv[2])
    output_folder = os.environ["HARNESS_OUT"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HARNESS_")}
    if bridge == "shinka":
        environment.update(_shinka_environment(options))
    become_subreaper()
    if bridge == "benchmark":
        result = benchmark_run.run(options, environment)
    else:
        result = _run_in_worker(bridge, options, environment)
    if os.listdir(output_folder):
        sys.exit("the program wrote to the folder for our result, so its score does not count")
    if not result["valid"]:
        print(result["feedback"], file=sys.stderr)
    with open(os.path.join(output_folder, "result"), "x", encoding="utf-8") as file:
        json.dump(result, file)


def _shinka_environment(options: ShinkaOptions) -> dict[str, str]:
    """Return the launcher's variables, and thread limits: by default, the jobs share the cores equally."""
    threads = options["threads"] or max(1, (os.cpu_count() or 1) // options["jobs"])
    return options["environment"] | dict.fromkeys(_THREAD_LIMIT_VARIABLES, str(threads))


def _run_in_worker(bridge: str, options: WorkerOptions, environment: dict[str, str]) -> BridgeResult:
    """Run a bridge in a worker process and return its signed result. Exit if there is none."""
    options["is_original"] = os.environ.get("HARNESS_IS_ORIGINAL") == "1"
    key = os.urandom(_KEY_BYTES).hex()
    worker_script = os.path.join(os.environ["HARNESS_BRIDGES"], "worker.py")
    started_at = time.time()
    with tempfile.TemporaryFile() as result_file:
        descriptor = result_file.fileno()
        request: WorkerRequest = {
            "bridge": bridge,
            "options": options,
            "key": key,
            "started_at": started_at,
            "candidate": _place_candidate(options),
            "descriptor": descriptor,
        }
        worker = subprocess.Popen(
            [sys.executable, "-B", worker_script],
            stdin=subprocess.PIPE,
            env=environment,
            pass_fds=[descriptor],
        )
        assert worker.stdin
        with worker.stdin:
            worker.stdin.write(json.dumps(request).encode())
        exit_code, _ = wait_and_kill_orphans(worker)
        if exit_code:
            sys.exit(exit_code)
        result = read_signed(key=key, descriptor=descriptor)
    if not result:
        sys.exit("the evaluation was ended before the evaluator gave its result")
    return result


def _place_candidate(options: WorkerOptions) -> str:
    """Link the candidate to a path like the one that its tool would use, and return that path.

    The new folder holds nothing that could be mistaken for the original program. The file is linked and not
    copied, so that it is opened only if the evaluator opens it.
    """
    folder = os.environ["HARNESS_CANDIDATE"]
    source = os.path.join(folder, options["program"])
    target = os.path.join(folder, options["placed_as"])
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        os.link(source, target)
    except OSError:
        os.symlink(source, target)
    return target
