"""A small parent for one command, so that nothing the command starts outlives it, or us.

It runs as a script, on the standard library alone, and imports little, since every step waits for it. Its
orders come on stdin. Each byte after them is a signal to pass on, and the end of stdin tells it to kill
everything: that comes too if the harness is killed.
"""

from __future__ import annotations

import ctypes
import marshal
import os
import resource
import sys
from _thread import start_new_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any, NoReturn

    from harness.sandbox.confinement.supervisor import Supervisor
else:
    import _signal as signal

_SET_CHILD_SUBREAPER = 36
_FROM_A_TERMINAL = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM)


def _confine(orders: dict[str, Any], supervisor: Supervisor | None) -> None:
    os.setpgid(0, 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ceiling = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    if orders["file_bytes"] and (ceiling == resource.RLIM_INFINITY or orders["file_bytes"] < ceiling):
        resource.setrlimit(resource.RLIMIT_FSIZE, (orders["file_bytes"],) * 2)
    if orders["guard_devices"]:
        _load("mounts").guard_devices()
    if supervisor:
        supervisor.confine()


def _load(name: str) -> Any:
    sys.path.append(os.path.dirname(__file__))
    return getattr(__import__(f"confinement.{name}"), name)


def _supervisor_for(orders: dict[str, Any]) -> Supervisor | None:
    if not orders.get("landlock"):
        return None
    try:
        supervisor: Supervisor = _load("supervisor").Supervisor(**orders["landlock"])
    except OSError as error:
        _give_up(orders, error)
    return supervisor


def _give_up(orders: dict[str, Any], error: BaseException) -> NoReturn:
    os.write(2, f"cannot start {orders['command'][0]}: {error}\n".encode(errors="replace"))
    os._exit(127)


def _become(orders: dict[str, Any], supervisor: Supervisor | None) -> NoReturn:
    try:
        os.dup2(orders["stdin"], 0)
        os.close(orders["stdin"])
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        if not orders.get("attached"):
            _confine(orders, supervisor)
        os.execvpe(orders["command"][0], orders["command"], orders["environment"])
    except BaseException as error:
        _give_up(orders, error)


def _kill(target: int, number: int = signal.SIGKILL) -> None:
    try:  # noqa: SIM105 - importing contextlib would slow every step
        os.kill(target, number)
    except OSError:
        pass


def _obey(child: int) -> None:
    while number := os.read(0, 1):
        _kill(child, number[0])
    _kill(child)


def _wait_for(child: int) -> int:
    """Reaps orphans meanwhile, or a job that waits for one to be gone would find it there for ever."""
    while (ended := os.wait())[0] != child:
        pass
    return ended[1]


def _clear_away(group: int, whole_groups: bool) -> None:
    """Those that left the group come to us as orphans. `whole_groups` is for where theirs hold no others."""
    orphans = f"/proc/self/task/{os.getpid()}/children"
    while True:
        _kill(-group)
        if os.path.exists(orphans):
            with open(orphans) as listing:
                for orphan in listing.read().split():
                    if whole_groups and (theirs := os.getpgid(int(orphan))) != os.getpgrp():
                        _kill(-theirs)
                    _kill(int(orphan))
        try:
            os.wait()
        except ChildProcessError:
            return


def _read_orders() -> Any:
    with open(0, "rb", buffering=0, closefd=False) as pipe:
        size = int.from_bytes(pipe.read(4))
        orders = b""
        while len(orders) < size and (more := pipe.read(size - len(orders))):
            orders += more
    return marshal.loads(orders) if size and len(orders) == size else sys.exit(1)


def main() -> None:
    orders = _read_orders()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    supervisor = _supervisor_for(orders)
    if not (child := os.fork()):
        _become(orders, supervisor)
    for number in _FROM_A_TERMINAL:  # those are for the command and the harness to answer
        signal.signal(number, signal.SIG_IGN)
    if supervisor:
        supervisor.start()
    start_new_thread(_obey, (child,))
    code = os.waitstatus_to_exitcode(_wait_for(child))
    if supervisor:
        supervisor.freeze_groups()
    _clear_away(child, whole_groups=bool(supervisor))
    os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
