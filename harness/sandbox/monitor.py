"""Watching a running command's time, output, processes, memory and disk use."""

import asyncio
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import psutil

from harness.sandbox.execution import MEGABYTE, DiskUsage, Execution
from harness.sandbox.scratch import entries_under

MAX_PROCESSES = 512
MAX_WRITTEN_FILES = 200_000
_POLL_SECONDS = 0.1
# These keep the walks over a large tree to about 1% of a core, so that they do not disturb a timing.
_WALK_PAUSE_SECONDS_PER_ENTRY = 0.0005
_MAX_WALK_PAUSE_SECONDS = 10
_NEW_FILES_WORTH_A_WALK = 10_000
_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


@dataclass(kw_only=True)
class LimitMonitor:
    """Polls one running command until it exits or passes a limit."""

    execution: Execution
    supervisor_pid: int
    stdout: IO[bytes]
    stderr: IO[bytes]
    initial_usage: DiskUsage
    """The files that the command began with, which do not count as written."""
    _watched_bytes: int = 0
    _disk: "_DiskGauge" = field(init=False)

    def __post_init__(self) -> None:
        self._disk = _DiskGauge(self.execution.writable, self.initial_usage)

    async def run_until(self, exited: asyncio.Future[int]) -> str | None:
        """Return the reason to end the command, or None once it has exited by itself."""
        limits = self.execution.limits
        deadline = time.monotonic() + limits.timeout_seconds
        while time.monotonic() < deadline:
            await asyncio.wait([exited], timeout=_POLL_SECONDS)
            if _file_size(self.stdout) + _file_size(self.stderr) > limits.output_mb * MEGABYTE:
                return f"printed more than its limit of {limits.output_mb} MB"
            watcher_fault = self._feed_watcher()
            if exited.done():
                return None
            if fault := watcher_fault or await asyncio.to_thread(self._check_resources):
                return fault
        return f"ran past its limit of {limits.timeout_seconds:g} seconds"

    def _feed_watcher(self) -> str | None:
        """Give the new stdout to the execution's watcher, and return its reason to end the command."""
        if not self.execution.watch:
            return None
        unread_bytes = _file_size(self.stdout) - self._watched_bytes
        new_output = os.pread(self.stdout.fileno(), unread_bytes, self._watched_bytes)
        self._watched_bytes += len(new_output)
        return self.execution.watch(new_output)

    def _check_resources(self) -> str | None:
        """Describe the limit on processes, memory or disk that the command has passed, if any."""
        memory_mb = self.execution.limits.memory_mb
        processes = _descendants(self.supervisor_pid)
        if len(processes) > MAX_PROCESSES:
            return f"started more than {MAX_PROCESSES} processes"
        if _resident_bytes(processes) > memory_mb * MEGABYTE:
            return f"used more than its limit of {memory_mb} MB of memory"
        if self.execution.watch_programs and (reason := self.execution.watch_programs(_names_of(processes))):
            return reason
        return self._check_disk(processes)

    def _check_disk(self, processes: Sequence[psutil.Process]) -> str | None:
        disk_mb = self.execution.limits.disk_mb
        if disk_mb is None:
            return None
        try:
            used_bytes = self._disk.used_bytes(tolerance=disk_mb * MEGABYTE // 8) + _unnamed_file_bytes(
                processes
            )
        except OSError as error:
            return f"made a folder that cannot be measured ({error.strerror})"
        if used_bytes - self.initial_usage.bytes > disk_mb * MEGABYTE:
            return f"wrote more than its limit of {disk_mb} MB or {MAX_WRITTEN_FILES:,} files"
        return None


class _DiskGauge:
    """Measures some folders: often if they are small, and else seldom, or when the disk is filling up."""

    def __init__(self, folders: Sequence[Path], usage: DiskUsage) -> None:
        self._folders = folders
        self._note(usage)

    def used_bytes(self, *, tolerance: int) -> int:
        """Their size. It may be out of date, while the disk has lost less than `tolerance` free bytes."""
        free = self._free_space()
        is_filling = (
            self._free.bytes - free.bytes > tolerance
            or self._free.entries - free.entries > _NEW_FILES_WORTH_A_WALK
        )
        if is_filling or time.monotonic() >= self._next_walk:
            self._note(disk_usage(self._folders))
        return self._usage.bytes

    def _note(self, usage: DiskUsage) -> None:
        self._usage = usage
        self._free = self._free_space()
        pause = min(usage.entries * _WALK_PAUSE_SECONDS_PER_ENTRY, _MAX_WALK_PAUSE_SECONDS)
        self._next_walk = time.monotonic() + pause

    def _free_space(self) -> DiskUsage:
        try:
            status = os.statvfs(self._folders[0])
        except (OSError, IndexError):
            return DiskUsage(0, 0)
        return DiskUsage(bytes=status.f_bfree * status.f_frsize, entries=status.f_ffree)


def disk_usage(folders: Sequence[Path]) -> DiskUsage:
    """Measure these folders. With too many files to count, the bytes are over any limit."""
    total = count = 0
    for count, entry in enumerate(entries_under(folders), 1):
        if count > MAX_WRITTEN_FILES:
            return DiskUsage(sys.maxsize, count)
        with suppress(FileNotFoundError):
            total += entry.stat(follow_symlinks=False).st_size
    return DiskUsage(total, count)


def _file_size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _descendants(pid: int) -> list[psutil.Process]:
    """The processes below this one, up to a little more than their limit."""
    if not _LISTS_CHILDREN:
        try:
            return psutil.Process(pid).children(recursive=True)  # which reads every process of the machine
        except psutil.Error:
            return []
    processes: list[psutil.Process] = []
    pending = _children_of(pid)
    while pending and len(processes) <= MAX_PROCESSES:
        child = pending.pop()
        with suppress(psutil.Error):
            processes.append(psutil.Process(child))
        pending += _children_of(child)
    return processes


def _children_of(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb", buffering=0) as file:
                children += map(int, file.read().split())
    return children


def _names_of(processes: Sequence[psutil.Process]) -> list[str]:
    names = []
    for process in processes:
        with suppress(psutil.Error):
            names.append(process.name())
    return names


def _resident_bytes(processes: Sequence[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def _unnamed_file_bytes(processes: Sequence[psutil.Process]) -> int:
    """The bytes in files that are open but deleted, or were never on a disk. Only Linux shows them."""
    sizes = {}
    for process in processes:
        with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    status = descriptor.stat()
                    if status.st_nlink == 0:
                        sizes[status.st_dev, status.st_ino] = status.st_size
    return sum(sizes.values())
