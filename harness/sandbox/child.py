"""Running one command to its end, within limits on time, memory, processes and output."""

import asyncio
import marshal
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Literal

import psutil

from harness.aio import uninterrupted
from harness.sandbox.scratch import entries_under

MAX_PROCESSES = 512
MAX_WRITTEN_FILES = 200_000
_MB = 1 << 20
_CHECK_SECONDS = 0.1
_KEPT_BYTES = _MB
WARDEN = [sys.executable, "-I", "-S", str(Path(__file__).with_name("warden.py"))]


@dataclass(frozen=True)
class Limits:
    timeout_seconds: float
    memory_mb: int
    output_mb: int
    disk_mb: int | None
    """None for a folder of the user's, which may be too large to keep measuring."""
    grace_seconds: float = 0
    """From SIGTERM to SIGKILL, if it passes a limit."""


@dataclass(frozen=True)
class ForwardedPort:
    """One loopback port, in place of a network."""

    port: int
    listen: Callable[[socket.socket], None]
    """Is given the port's listener, where the sandbox has a loopback of its own."""


@dataclass(frozen=True)
class Execution:
    command: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    readable: Sequence[Path]
    writable: Sequence[Path]
    limits: Limits
    network: ForwardedPort | Literal["none", "open"] = "none"
    masked: Sequence[Path] = ()
    """Parts of the readable and writable paths that it must not see."""
    stdin: bytes = b""
    watch: Callable[[bytes], str | None] | None = None
    """Is given new output several times a second, and may give a reason to end the job."""
    devices: Sequence[Path] = ()


@dataclass(frozen=True)
class Finished:
    fault: str | None
    """None if it exited with 0 inside its limits. Otherwise it reads on from the command's name."""
    stdout: str
    stderr: str
    seconds: float


async def run_child(
    job: Execution,
    landlock: Mapping[str, object] | None = None,
    keep: Sequence[int] = (),
    guard_devices: bool = False,
) -> Finished:
    """`keep` are descriptors that the command inherits."""
    orders: dict[str, object] = {
        "command": list(job.command),
        "environment": dict(job.environment),
        "file_bytes": job.limits.disk_mb and job.limits.disk_mb * _MB,
        "landlock": landlock,
        "guard_devices": guard_devices,
    }
    given = await asyncio.to_thread(_size_of, job.writable if job.limits.disk_mb else ())
    # Files and not pipes, so that nothing waits on a reader or on a stray writer.
    with TemporaryFile() as stdin, TemporaryFile("a+b") as stdout, TemporaryFile("a+b") as stderr:
        stdin.write(job.stdin)
        stdin.seek(0)
        orders["stdin"] = stdin.fileno()
        warden = await asyncio.create_subprocess_exec(
            *WARDEN,
            stdin=asyncio.subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            cwd=job.folder,
            env={},
            start_new_session=True,
            pass_fds=[stdin.fileno(), *keep],
        )
        assert warden.stdin
        ended = asyncio.ensure_future(warden.wait())
        times = [time.monotonic()]
        ended.add_done_callback(lambda _: times.append(time.monotonic()))
        try:
            warden.stdin.write(for_warden(orders))
            fault = await _watch(job, warden.pid, ended, [stdout, stderr], given)
            if job.limits.grace_seconds and not ended.done():
                warden.stdin.write(bytes([signal.SIGTERM]))
                await asyncio.wait([ended], timeout=job.limits.grace_seconds)
        finally:
            warden.stdin.close()
            code = await uninterrupted(ended)
        seconds = [*times, time.monotonic()][1] - times[0]
        return Finished(fault or _explain_exit(code, job.limits), _tail(stdout), _tail(stderr), seconds)


def for_warden(orders: Mapping[str, object]) -> bytes:
    packed = marshal.dumps(dict(orders))
    return len(packed).to_bytes(4) + packed


async def _watch(
    job: Execution, warden: int, ended: asyncio.Future[int], streams: list[IO[bytes]], given: int
) -> str | None:
    limits = job.limits
    deadline = time.monotonic() + limits.timeout_seconds
    seen = 0
    reason = None
    while time.monotonic() < deadline:
        await asyncio.wait([ended], timeout=_CHECK_SECONDS)
        if sum(os.fstat(stream.fileno()).st_size for stream in streams) > limits.output_mb * _MB:
            return f"printed more than its limit of {limits.output_mb} MB"
        if job.watch:
            fresh = os.pread(streams[0].fileno(), os.fstat(streams[0].fileno()).st_size - seen, seen)
            seen += len(fresh)
            reason = job.watch(fresh)
        if ended.done():
            return None
        if fault := reason or await asyncio.to_thread(_overuse, job, warden, given):
            return fault
    return f"ran past its limit of {limits.timeout_seconds:g} seconds"


def _overuse(job: Execution, warden: int, given: int) -> str | None:
    """`given` is the size of the files that the job began with."""
    processes = []
    memory = 0
    with suppress(psutil.Error):
        processes = psutil.Process(warden).children(recursive=True)
    if len(processes) > MAX_PROCESSES:
        return f"started more than {MAX_PROCESSES} processes"
    for process in processes:
        with suppress(psutil.Error):
            memory += process.memory_info().rss
    if memory > job.limits.memory_mb * _MB:
        return f"used more than its limit of {job.limits.memory_mb} MB of memory"
    if job.limits.disk_mb is None:
        return None
    try:
        if _size_of(job.writable) + _size_of_nameless(processes) - given > job.limits.disk_mb * _MB:
            return f"wrote more than its limit of {job.limits.disk_mb} MB or {MAX_WRITTEN_FILES:,} files"
    except OSError as error:
        return f"made a folder that cannot be measured ({error.strerror})"
    return None


def _size_of(folders: Sequence[Path]) -> int:
    size = 0
    for count, entry in enumerate(entries_under(folders)):
        if count > MAX_WRITTEN_FILES:
            return sys.maxsize
        with suppress(FileNotFoundError):
            size += entry.stat(follow_symlinks=False).st_size
    return size


def _size_of_nameless(processes: Sequence[psutil.Process]) -> int:
    """Files that are open but deleted, or were never on a disk. Only Linux shows them."""
    sizes = {}
    for process in processes:
        with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    if not (status := descriptor.stat()).st_nlink:
                        sizes[status.st_dev, status.st_ino] = status.st_size
    return sum(sizes.values())


def _explain_exit(code: int, limits: Limits) -> str | None:
    if code == 128 + signal.SIGXFSZ:
        return f"wrote more than its limit of {limits.disk_mb} MB"
    return f"exited with code {code}" if code else None


def _tail(stream: IO[bytes]) -> str:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _KEPT_BYTES))
    return stream.read(_KEPT_BYTES).decode(errors="replace")
