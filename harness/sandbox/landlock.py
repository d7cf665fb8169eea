"""The Landlock sandbox, for Linux machines on which bubblewrap is missing or does not work.

Landlock is a feature of the kernel by which a process restricts itself to a list of paths. This module
works out that list, and explains afterwards what was denied. `confinement/` applies it.
"""

import asyncio
import marshal
import os
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from harness.errors import ConfigError
from harness.sandbox.child import run_child
from harness.sandbox.confinement import denials
from harness.sandbox.execution import Execution, Finished, ForwardedPort
from harness.sandbox.install_advice import how_to_get_bubblewrap
from harness.sandbox.readable_paths import STANDARD_DEVICES, leaving_out
from harness.sandbox.supervisor_protocol import LandlockConfig

_TEMP_FOLDERS = (Path("/tmp"), Path("/dev/shm"))
_OUTPUT_STREAMS = ("/proc/self/fd/1", "/proc/self/fd/2")  # for programs that open /dev/stdout
# Under Landlock a denied file can still be seen. joblib and Python's mimetypes fail if they see one of
# these and cannot read it.
_FILES_READ_IF_SEEN = (
    "/sys/fs/cgroup/cpu.max",
    "/sys/fs/cgroup/cpu/cpu.cfs_quota_us",
    "/sys/fs/cgroup/cpu/cpu.cfs_period_us",
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
    "/etc/mime.types",
)
_MOUNT_PROBE_SCRIPT = """import sys
sys.path.append(sys.argv[1])
from confinement.mounts import mount_private_temp
mount_private_temp(sys.argv[2], readable=[sys.argv[2]], writable=[])"""
# Denials that never reach the supervisor, as Python reports them.
_DENIAL_IN_OUTPUT = re.compile(r"Permission denied: b?'((?:/tmp|/dev/shm)/?|/(?:proc|sys)/[^'\n]*)'")
_MAX_SUBJECT_CHARACTERS = 200


@dataclass(frozen=True, kw_only=True)
class _DenialWording:
    """What the user is told about one kind of denial."""

    cause: str
    """Follows "The Landlock sandbox", with a place for what was denied."""
    fault: str | None
    """Fails a command that went on to exit with 0. If it swallowed the denial, it would otherwise be scored
    for something other than what it does elsewhere."""


_WORDING = {
    denials.TEMP_FOLDER: _DenialWording(
        cause="cannot give it a private /tmp or /dev/shm here, and refused {}. Use $TMPDIR",
        fault="needs a private /tmp or /dev/shm, which Landlock cannot give here",
    ),
    denials.SYSTEM_V_IPC: _DenialWording(
        cause="has no private System V or message-queue objects, and refused {}. Use POSIX shared memory",
        fault="needs System V or message-queue objects, which Landlock cannot give",
    ),
    denials.UNIX_SOCKET: _DenialWording(
        cause="allows a Unix socket only in the job's own folders, and refused {}. Use $TMPDIR",
        fault="needs a Unix socket outside its folders, which Landlock cannot give",
    ),
    denials.UNREADABLE_MEMORY: _DenialWording(
        cause="may not read the job's system calls here, so its files' modes and shared memory cannot be "
        "served ({} was the first). See kernel.yama.ptrace_scope",
        fault="made a system call that the Landlock sandbox could not read",
    ),
    denials.SHARED_PATH: _DenialWording(
        cause="refused {}, which it cannot make private. Do without it",
        fault=None,
    ),
}


async def run_in_landlock(execution: Execution) -> Finished:
    """Run a command under Landlock. If it fails after a denial, its stderr ends with the explanation."""
    _check_masks_are_possible(execution)
    readable = list(leaving_out(execution.masked, execution.readable))
    temp_folder = execution.environment["TMPDIR"]
    mounts_temp = await _should_mount_temp(execution.folder, [*readable, *execution.writable])
    defaults = {"GIT_CONFIG_NOSYSTEM": "1"}  # git too fails on a file that it sees and cannot read
    if not mounts_temp:
        defaults["JOBLIB_TEMP_FOLDER"] = temp_folder  # or it would make a folder in /dev/shm for large arrays
    execution = replace(execution, environment={**defaults, **execution.environment})
    network = execution.network
    with TemporaryFile() as denial_log:
        config = LandlockConfig(
            readable=[*map(str, readable), *_extra_readable_paths(execution)],
            writable=[str(path) for path in execution.writable],
            devices=[*map(str, execution.devices), *STANDARD_DEVICES, *_OUTPUT_STREAMS],
            listable=[str(execution.folder), "/proc", *map(str, _partly_masked(execution))],
            network=network.port if isinstance(network, ForwardedPort) else network,
            temp_folder=temp_folder,
            mount_temp_folder=mounts_temp,
            denial_log_fd=denial_log.fileno(),
        )
        result = await run_child(execution, landlock=config, pass_fds=[denial_log.fileno()])
        denied = _collect_denials(denial_log.read(), result)
    return _explain_denials(execution, result, denied)


def _check_masks_are_possible(execution: Execution) -> None:
    """Refuse to mask a path inside a writable folder, since a rule of Landlock's covers all that is there."""
    for path in execution.masked:
        if any(path.is_relative_to(folder) for folder in execution.writable):
            raise ConfigError(
                f"Landlock cannot hide {path} inside a folder that is written: install bubblewrap"
            )


def _extra_readable_paths(execution: Execution) -> list[str]:
    """The paths that a command needs under Landlock, though its execution does not name them."""
    paths = []
    if execution.network != "none" or execution.devices:
        # Agents and GPU drivers need it. Landlock keeps other processes' memory and environment closed there.
        paths.append("/proc")
    paths += filter(os.path.exists, _FILES_READ_IF_SEEN)
    return paths


def _partly_masked(execution: Execution) -> list[Path]:
    """The readable folders that have a masked path somewhere inside."""
    return [path for path in execution.readable if any(path in masked.parents for masked in execution.masked)]


async def _should_mount_temp(working_folder: Path, granted: list[Path]) -> bool:
    """Whether the command can have a private /tmp and /dev/shm.

    Not if it was granted the real ones, or works in a folder there of which it may read only a part.
    """
    if any(folder.is_relative_to(path) for folder in _TEMP_FOLDERS for path in granted):
        return False
    if _would_lose_working_folder(working_folder, granted):
        return False
    return await asyncio.to_thread(_machine_allows_mounts)


def _would_lose_working_folder(working_folder: Path, granted: list[Path]) -> bool:
    """Whether the private mounts would cover the working folder, and no granted path would restore it."""
    real_folder = working_folder.resolve()
    is_covered = any(real_folder.is_relative_to(folder) for folder in _TEMP_FOLDERS)
    return is_covered and not any(working_folder.is_relative_to(path) for path in granted)


@cache
def _machine_allows_mounts() -> bool:
    """Try the mounts in a separate process, since Ubuntu lets one enter a namespace and do nothing there."""
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-I", "-S", "-c", _MOUNT_PROBE_SCRIPT, os.path.dirname(__file__), folder]
        return subprocess.run(command, capture_output=True, cwd="/", env={}).returncode == 0


def _collect_denials(denial_log: bytes, result: Finished) -> dict[str, str]:
    """The first subject of each kind of denial, from the supervisor's log and a failed command's output."""
    denied: dict[str, str] = marshal.loads(denial_log) if denial_log else {}
    if result.fault and (match := _DENIAL_IN_OUTPUT.search(result.stderr + result.stdout)):
        denied.setdefault(denials.SHARED_PATH, match[1])
    return denied


def _explain_denials(execution: Execution, result: Finished, denied: dict[str, str]) -> Finished:
    """Fail a command that swallowed a denial, and add the causes to a failed command's stderr."""
    if not denied:
        return result
    fault = result.fault
    if not fault and execution.network == "none":  # an agent sees its errors, and works around them
        fault = next((_WORDING[kind].fault for kind in denied if _WORDING[kind].fault), None)
    if not fault:
        return result
    lines = [result.stderr.rstrip()]
    for kind, subject in denied.items():
        cause = _WORDING[kind].cause.format(repr(subject[:_MAX_SUBJECT_CHARACTERS]))
        lines.append(f"The Landlock sandbox {cause}, or install bubblewrap.")
    lines.append(how_to_get_bubblewrap())
    return replace(result, fault=fault, stderr="\n".join(lines).lstrip("\n") + "\n")
