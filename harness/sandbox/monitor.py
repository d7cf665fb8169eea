"""Watching a running command's time, output, processes, memory and disk use."""

import asyncio
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from harness.sandbox.execution import MEGABYTE, Execution
from harness.sandbox.scratch import entries_under

MAX_PROCESSES = 512
MAX_WRITTEN_FILES = 200_000
_POLL_SECONDS = 0.1


@dataclass(kw_only=True)
class LimitMonitor:
    """Polls one running command until it exits or passes a limit."""

    execution: Execution
    supervisor_pid: int
    stdout: IO[bytes]
    stderr: IO[bytes]
    initial_disk_bytes: int
    """The size of the files that the command began with, which do not count as written."""
    _watched_bytes: int = 0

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
        return self._check_disk(processes)

    def _check_disk(self, processes: Sequence[psutil.Process]) -> str | None:
        disk_mb = self.execution.limits.disk_mb
        if disk_mb is None:
            return None
        try:
            used_bytes = disk_usage(self.execution.writable) + _unnamed_file_bytes(processes)
        except OSError as error:
            return f"made a folder that cannot be measured ({error.strerror})"
        if used_bytes - self.initial_disk_bytes > disk_mb * MEGABYTE:
            return f"wrote more than its limit of {disk_mb} MB or {MAX_WRITTEN_FILES:,} files"
        return None


def disk_usage(folders: Sequence[Path]) -> int:
    """The bytes in these folders. With too many files to count, a number that is over any limit."""
    total = 0
    for count, entry in enumerate(entries_under(folders)):
        if count > MAX_WRITTEN_FILES:
            return sys.maxsize
        with suppress(FileNotFoundError):
            total += entry.stat(follow_symlinks=False).st_size
    return total


def _file_size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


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
