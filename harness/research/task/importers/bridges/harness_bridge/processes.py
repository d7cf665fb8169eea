"""Running a command so that nothing it starts is still alive when its result is written."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_SET_DUMPABLE, _SET_CHILD_SUBREAPER = 4, 36
_PATIENCE_SECONDS = 5


def take_charge() -> None:
    """Makes this process the parent of every orphan below it, and closes its memory to them."""
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        libc.prctl(_SET_DUMPABLE, 0, 0, 0, 0)


def finish(process: subprocess.Popen[bytes]) -> tuple[int, bool]:
    """Waits for it and ends what it left. Gives its exit code, and whether there were any orphans."""
    had_orphans = False
    while (ended := os.wait())[0] != process.pid:
        had_orphans = True
    process.returncode = code = os.waitstatus_to_exitcode(ended[1])
    deadline = time.monotonic() + _PATIENCE_SECONDS
    _end_group()
    while True:
        try:
            reaped, _ = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return (code if code >= 0 else 128 - code), had_orphans
        had_orphans = True
        if time.monotonic() > deadline:
            sys.exit("the evaluation left a process that could not be ended, so its score does not count")
        if not reaped:
            _end_children()
            time.sleep(0.01)


def _end_group() -> None:
    """For a sandbox with no /proc to find them in. SIGKILL would end this process too."""
    if os.getpgrp() == os.getpid():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with suppress(OSError):
            os.killpg(0, signal.SIGTERM)


def _end_children() -> None:
    with suppress(OSError):
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as status:
                if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    os.kill(int(name), signal.SIGKILL)
