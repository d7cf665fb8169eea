"""A sampling profiler, which is copied to a `sitecustomize.py` so that each Python of a command starts it.

It runs in the task's own Python, on the standard library alone. Each sample is a line in the process's own
file under $HARNESS_PROFILE: the frames of the stack that lie in the copy, innermost first, between tabs.
"""

from __future__ import annotations

import importlib
import os
import signal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

_INTERVAL_SECONDS = 0.005


class _Sampler:
    def __init__(self, folder: str, top: str) -> None:
        self._folder = folder
        self._top = top + os.sep

    def start(self) -> None:
        path = os.path.join(self._folder, str(os.getpid()))
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._sampled_at = sum(os.times()[:2])
        signal.signal(signal.SIGVTALRM, self._sample)
        signal.siginterrupt(signal.SIGVTALRM, False)
        signal.setitimer(signal.ITIMER_VIRTUAL, _INTERVAL_SECONDS, _INTERVAL_SECONDS)

    def _sample(self, _signal: int, frame: FrameType | None) -> None:
        """Charge the CPU time since the last sample to this stack. A long call into C delays the signal."""
        now = sum(os.times()[:2])
        if now == self._sampled_at:
            return
        fields = [f"{now - self._sampled_at:.4f}"]
        self._sampled_at = now
        while frame:
            code = frame.f_code
            path = os.path.abspath(code.co_filename)
            if path.startswith(self._top):
                name = getattr(code, "co_qualname", code.co_name)
                fields.append(f"{path[len(self._top) :]}:{code.co_firstlineno} {name}")
            frame = frame.f_back
        try:
            os.write(self._file, os.fsencode("\t".join(fields) + "\n"))
        except OSError:
            _stop()


def _stop() -> None:
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _stop_before_exec(event: str, _arguments: object) -> None:
    """The timer outlasts an exec, and its signal would kill the next program."""
    if event == "os.exec":
        _stop()


def _import_the_real_one() -> None:
    """Import the `sitecustomize` that this one hides, if there is one."""
    own_folder = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != own_folder]
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    import atexit

    _import_the_real_one()
    _sampler = _Sampler(os.environ["HARNESS_PROFILE"], os.environ["HARNESS_PROFILE_TOP"])
    _sampler.start()
    os.register_at_fork(after_in_child=_sampler.start)
    sys.addaudithook(_stop_before_exec)
    atexit.register(_stop)
