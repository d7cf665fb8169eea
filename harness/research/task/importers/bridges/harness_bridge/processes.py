"""Making sure that nothing which a command started is still alive when its result is written."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_KILL_TIMEOUT_SECONDS = 5
_POLL_SECONDS = 0.01
_SIGNAL_EXIT_BASE = 128  # a shell reports death by signal N as this plus N


def become_subreaper() -> None:
    """Make this process the parent of every orphan below it, and close its memory to them. Linux only."""
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def wait_and_kill_orphans(process: subprocess.Popen[bytes]) -> tuple[int, bool]:
    """Wait for a process, then kill what it left. Return its exit code, and whether it left any orphans."""
    had_orphans = False
    pid, status = os.wait()
    while pid != process.pid:
        had_orphans = True
        pid, status = os.wait()
    exit_code = os.waitstatus_to_exitcode(status)
    process.returncode = exit_code
    if _kill_orphans():
        had_orphans = True
    if exit_code < 0:
        exit_code = _SIGNAL_EXIT_BASE - exit_code
    return exit_code, had_orphans


def _kill_orphans() -> bool:
    """Kill and reap every remaining child, and return whether there were any. Exit if one survives."""
    deadline = time.monotonic() + _KILL_TIMEOUT_SECONDS
    _terminate_process_group()
    had_orphans = False
    while True:
        try:
            reaped_pid, _ = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return had_orphans
        had_orphans = True
        if time.monotonic() > deadline:
            sys.exit("the evaluation left a process that could not be ended, so its score does not count")
        if not reaped_pid:
            _kill_children()
            time.sleep(_POLL_SECONDS)


def _terminate_process_group() -> None:
    """Send SIGTERM to our process group, for a sandbox that has no /proc to find the children in.

    SIGKILL would end this process too.
    """
    if os.getpgrp() == os.getpid():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with suppress(OSError):
            os.killpg(0, signal.SIGTERM)


def _kill_children() -> None:
    with suppress(OSError):
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, IndexError):
                if _parent_pid(pid) == os.getpid():
                    os.kill(int(pid), signal.SIGKILL)


def _parent_pid(pid: str) -> int:
    with open(f"/proc/{pid}/stat", "rb") as file:
        # The line reads "pid (name) state ppid ...", and the name may hold spaces and brackets.
        fields_after_name = file.read().rpartition(b")")[2].split()
    return int(fields_after_name[1])
