"""Compressed time: a clock that jumps ahead whenever the whole process has nothing to do but wait."""

import os
import selectors
import threading
import time
from pathlib import Path

_JUMP_SECONDS = 4
_REAL_WAIT_SECONDS = 0.0005
_BUSY_WAIT_SECONDS = 0.01
_real_monotonic = time.monotonic
_real_time = time.time


class CompressedClock:
    """Takes the place of `time.monotonic` and `time.time`, for harness and for the server's threads alike."""

    def __init__(self):
        self._skipped = 0
        self._slept = 0
        self._moved = threading.Condition()

    def install(self):
        """Call this before harness is imported."""
        time.monotonic = lambda: _real_monotonic() + self._skipped
        time.time = lambda: _real_time() + self._skipped + self._slept
        selectors.DefaultSelector = lambda: _JumpingSelector(self)

    def jump(self, seconds, *, is_sleep=False):
        """Move on. The monotonic clock misses a laptop's sleep, but not a virtual machine's pause."""
        with self._moved:
            if is_sleep:
                self._slept += seconds
            else:
                self._skipped += seconds
            self._moved.notify_all()

    def wait_until(self, condition):
        """Block a server's thread until a condition on the time holds."""
        with self._moved:
            while not condition():
                self._moved.wait(1)


class _JumpingSelector(selectors.EpollSelector):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def select(self, timeout=None):
        if timeout is None or timeout <= 0:
            return super().select(timeout)
        if ready := super().select(_REAL_WAIT_SECONDS):
            return ready
        if not _is_idle():
            return super().select(min(timeout, _BUSY_WAIT_SECONDS))
        if not (ready := super().select(0)):
            self._clock.jump(_JUMP_SECONDS)
        return ready


def _is_idle():
    """Whether the process has no children, and every other thread is asleep."""
    me = str(threading.get_native_id())
    for thread in os.listdir("/proc/self/task"):
        folder = Path("/proc/self/task", thread)
        try:
            state = (folder / "stat").read_bytes().rpartition(b") ")[2][:1]
            if (folder / "children").read_bytes() or (state != b"S" and thread != me):
                return False
        except OSError:  # it has just ended
            return False
    return True
