"""Running one command to its end under a process supervisor, within its limits."""

import asyncio
import os
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

from harness.aio import uninterrupted
from harness.sandbox.execution import MEGABYTE, Execution, Finished, Limits
from harness.sandbox.monitor import LimitMonitor, disk_usage
from harness.sandbox.supervisor_protocol import (
    SUPERVISOR_COMMAND,
    LandlockConfig,
    SupervisorConfig,
    encode_config,
    encode_signal,
)
from harness.text import clean_text

SIGNAL_EXIT_BASE = 128
"""A command that a signal ended has this exit code plus the signal's number, as in a shell."""
_KEPT_OUTPUT_BYTES = MEGABYTE


async def run_child(
    execution: Execution,
    *,
    landlock: LandlockConfig | None = None,
    pass_fds: Sequence[int] = (),
    read_only_dev: bool = False,
) -> Finished:
    """Run a command until it exits or passes a limit, and kill all that it leaves running.

    Only `landlock` restricts its files and network here. The other sandboxes wrap the command first.
    `pass_fds` are descriptors for the supervisor and the command to inherit.
    """
    limits = execution.limits
    initial_usage = execution.initial_usage or await asyncio.to_thread(
        disk_usage, execution.writable if limits.disk_mb else ()
    )
    # Files and not pipes, so that nothing waits on a reader or on a stray writer.
    with ExitStack() as files:
        stdin = files.enter_context(TemporaryFile())
        stdout = files.enter_context(TemporaryFile("a+b"))
        stderr = files.enter_context(TemporaryFile("a+b"))
        own_seconds = files.enter_context(TemporaryFile()) if execution.announces_start else None
        stdin.write(execution.stdin)
        stdin.seek(0)
        config = SupervisorConfig(
            command=list(execution.command),
            environment=dict(execution.environment),
            stdin_fd=stdin.fileno(),
            attached=False,
            max_file_bytes=limits.disk_mb * MEGABYTE if limits.disk_mb else None,
            read_only_dev=read_only_dev,
            landlock=landlock,
            seconds_fd=own_seconds.fileno() if own_seconds else None,
        )
        supervisor = await asyncio.create_subprocess_exec(
            *SUPERVISOR_COMMAND,
            stdin=asyncio.subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            cwd=execution.folder,
            env={},
            start_new_session=True,
            pass_fds=[*(file.fileno() for file in (stdin, own_seconds) if file), *pass_fds],
        )
        monitor = LimitMonitor(
            execution=execution,
            supervisor_pid=supervisor.pid,
            stdout=stdout,
            stderr=stderr,
            initial_usage=initial_usage,
        )
        fault, seconds = await _run_to_exit(supervisor, config, monitor)
        if own_seconds:
            seconds = float(_read_tail(own_seconds) or seconds)  # empty if the command never started
        return Finished(fault=fault, stdout=_read_tail(stdout), stderr=_read_tail(stderr), seconds=seconds)


async def _run_to_exit(
    supervisor: asyncio.subprocess.Process, config: SupervisorConfig, monitor: LimitMonitor
) -> tuple[str | None, float]:
    """Have the supervisor run the command, and see it exit even if we are cancelled.

    Returns the command's fault, if any, and the seconds that it took.
    """
    assert supervisor.stdin
    limits = monitor.execution.limits
    exited = asyncio.ensure_future(supervisor.wait())
    stopwatch = _Stopwatch()
    # Stop it at the exit itself, since the monitor may be busy measuring then.
    exited.add_done_callback(lambda _: stopwatch.stop())
    try:
        supervisor.stdin.write(encode_config(config))
        fault = await monitor.run_until(exited)
        if limits.grace_seconds and not exited.done():
            supervisor.stdin.write(encode_signal(signal.SIGTERM))
            await asyncio.wait([exited], timeout=limits.grace_seconds)
    finally:
        supervisor.stdin.close()  # which has it kill whatever still runs
        exit_code = await uninterrupted(exited)
    return fault or _describe_exit(exit_code, limits), stopwatch.stop()


class _Stopwatch:
    """Measures the time from its creation until it is first stopped."""

    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self._seconds: float | None = None

    def stop(self) -> float:
        if self._seconds is None:
            self._seconds = time.monotonic() - self._started_at
        return self._seconds


def _describe_exit(exit_code: int, limits: Limits) -> str | None:
    if exit_code == 0:
        return None
    if exit_code == SIGNAL_EXIT_BASE + signal.SIGXFSZ:  # the signal for a file that grew past its limit
        return f"wrote more than its limit of {limits.disk_mb} MB"
    return f"exited with code {exit_code}"


def _read_tail(output: IO[bytes]) -> str:
    size = output.seek(0, os.SEEK_END)
    output.seek(max(0, size - _KEPT_OUTPUT_BYTES))
    return clean_text(output.read(_KEPT_OUTPUT_BYTES))
