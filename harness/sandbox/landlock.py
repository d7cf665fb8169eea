"""Running a job under Landlock."""

import asyncio
import marshal
import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from harness.errors import ConfigError
from harness.sandbox.child import Execution, Finished, ForwardedPort, run_child
from harness.sandbox.packages import how_to_get_bubblewrap
from harness.sandbox.readable_paths import DEVICES, leaving_out

_TEMPORARY = (Path("/tmp"), Path("/dev/shm"))
# Landlock lets a file be seen and not read. joblib and Python's mimetypes give up if these are.
_EXPECTED_FILES = (
    "/sys/fs/cgroup/cpu.max",
    "/sys/fs/cgroup/cpu/cpu.cfs_quota_us",
    "/sys/fs/cgroup/cpu/cpu.cfs_period_us",
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
    "/etc/mime.types",
)
_TRY_MOUNTS = """import sys
sys.path.append(sys.argv[1])
from confinement.mounts import make_private
make_private(sys.argv[2], [sys.argv[2]], [])"""
# Refusals that the warden is not asked about, as Python reports them.
_REPORTED = re.compile(r"Permission denied: b?'((?:/tmp|/dev/shm)/?|/(?:proc|sys)/[^'\n]*)'")
_CAUSES = {
    "temporary": "cannot give it a private /tmp or /dev/shm here, and refused {}. Use $TMPDIR",
    "ipc": "has no private System V or message-queue objects, and refused {}. Use POSIX shared memory",
    "socket": "allows a Unix socket only in the job's own folders, and refused {}. Use $TMPDIR",
    "memory": "may not read the job's system calls here, so its files' modes and shared memory cannot be "
    "served ({} was the first). See kernel.yama.ptrace_scope",
    "withheld": "refused {}, which it cannot make private. Do without it",
}
# A program that swallows one of these refusals would be scored for something other than it does elsewhere.
_FAULTS = {
    "temporary": "needs a private /tmp or /dev/shm, which Landlock cannot give here",
    "ipc": "needs System V or message-queue objects, which Landlock cannot give",
    "socket": "needs a Unix socket outside its folders, which Landlock cannot give",
    "memory": "made a system call that the Landlock sandbox could not read",
}


async def run_in_landlock(job: Execution) -> Finished:
    if exposed := [path for path in job.masked if any(map(path.is_relative_to, job.writable))]:
        raise ConfigError(
            f"Landlock cannot hide {exposed[0]} inside a folder that is written: install bubblewrap"
        )
    streams = ["/proc/self/fd/1", "/proc/self/fd/2"]  # for those that open /dev/stdout
    # Agents and GPU drivers need /proc. Landlock keeps other processes' memory and environment closed there.
    proc = ["/proc"] if job.network != "none" or job.devices else []
    readable = [*leaving_out(job.masked, job.readable)]
    own = job.environment["TMPDIR"]
    in_parts = [path for path in job.readable if any(path in hidden.parents for hidden in job.masked)]
    mount = _fits_under_mounts(job.folder, [*readable, *job.writable]) and await asyncio.to_thread(_can_mount)
    settings = {"GIT_CONFIG_NOSYSTEM": "1"}  # git too gives up on a file that it sees and cannot read
    if not mount:
        settings["JOBLIB_TEMP_FOLDER"] = own  # or it would make a folder in /dev/shm for large arrays
    job = replace(job, environment={**settings, **job.environment})
    with TemporaryFile() as notes:
        rules = {
            "readable": [*map(str, readable), *proc, *filter(os.path.exists, _EXPECTED_FILES)],
            "writable": [*map(str, job.writable)],
            "devices": [*map(str, job.devices), *DEVICES, *streams],
            "listable": [str(job.folder), "/proc", *map(str, in_parts)],
            "network": job.network.port if isinstance(job.network, ForwardedPort) else job.network,
            "own": own,
            "mount": mount,
            "notes": notes.fileno(),
        }
        done = await run_child(job, rules, keep=[notes.fileno()])
        noted = notes.read()
    refused: dict[str, str] = marshal.loads(noted) if noted else {}
    if done.fault and (reported := _REPORTED.search(done.stderr + done.stdout)):
        refused.setdefault("withheld", reported[1])
    return _explained(job, done, refused) if refused else done


def _fits_under_mounts(folder: Path, granted: list[Path]) -> bool:
    """Not if it was given the real /tmp, or works in a folder there of which it may read only a part."""
    if any(temporary.is_relative_to(path) for temporary in _TEMPORARY for path in granted):
        return False
    is_covered = any(map(folder.resolve().is_relative_to, _TEMPORARY))
    return not is_covered or any(map(folder.is_relative_to, granted))


@cache
def _can_mount() -> bool:
    """Is tried in a process apart, since Ubuntu lets one enter a namespace and then do nothing there."""
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-I", "-S", "-c", _TRY_MOUNTS, os.path.dirname(__file__), folder]
        return subprocess.run(command, capture_output=True, cwd="/", env={}).returncode == 0


def _explained(job: Execution, done: Finished, refused: dict[str, str]) -> Finished:
    fault = done.fault
    if not fault and job.network == "none":  # an agent sees its errors, and works around them
        fault = next((_FAULTS[kind] for kind in refused if kind in _FAULTS), None)
    if not fault:
        return done
    advice = [
        f"The Landlock sandbox {_CAUSES[kind].format(repr(subject[:200]))}, or install bubblewrap."
        for kind, subject in refused.items()
    ]
    lines = [done.stderr.rstrip(), *advice, how_to_get_bubblewrap()]
    return replace(done, fault=fault, stderr="\n".join(lines).lstrip("\n") + "\n")
