"""The parent process of one command. It sees that nothing the command starts outlives it, or the harness.

It reads its config from stdin (see `supervisor_protocol.py`), forks, and runs the command in the child.
When the command exits or stdin closes, it kills all that is left. Stdin closes too if the harness is killed.

This runs as a script, on the standard library alone. It imports little, since every command waits for it.
"""

from __future__ import annotations

import ctypes
import marshal
import os
import resource
import sys
import time
from _thread import start_new_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from types import ModuleType
    from typing import NoReturn

    from harness.sandbox.confinement.syscall_supervisor import SyscallSupervisor
    from harness.sandbox.supervisor_protocol import SupervisorConfig
else:
    import _signal as signal

_PR_SET_CHILD_SUBREAPER = 36  # makes us, and not init, the parent of any orphan among our descendants
_TERMINAL_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM)
_LENGTH_BYTES = 4
_START_FD = 9
# Exit codes, as a shell gives them.
_CANNOT_START = 127
_SIGNAL_EXIT_BASE = 128


def main() -> None:
    config = _read_config()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    syscall_supervisor = _create_syscall_supervisor(config)
    stopwatch = None if config["seconds_fd"] is None else _Stopwatch(config["seconds_fd"])
    child = os.fork()
    if child == 0:
        _exec_command(config, syscall_supervisor, stopwatch)
    for number in _TERMINAL_SIGNALS:  # those are for the command and the harness to handle
        signal.signal(number, signal.SIG_IGN)
    if syscall_supervisor:
        syscall_supervisor.start_serving()
    start_new_thread(_forward_signals, (child,))
    if stopwatch:
        stopwatch.start()
    code = os.waitstatus_to_exitcode(_wait_for(child))
    if stopwatch:
        stopwatch.stop()
    if syscall_supervisor:
        syscall_supervisor.freeze_process_groups()
    _kill_descendants(child, whole_groups=bool(syscall_supervisor))
    os._exit(code if code >= 0 else _SIGNAL_EXIT_BASE - code)


class _Stopwatch:
    """Times a command that announces its start, as `execution.timed` has it do. Create it before the fork."""

    def __init__(self, seconds_fd: int) -> None:
        os.set_inheritable(seconds_fd, False)
        self._seconds_fd = seconds_fd
        self._our_end, self._commands_end = __import__("_socket").socketpair()
        self._started_at: float | None = None

    def pass_to_command(self) -> None:
        os.dup2(self._commands_end.fileno(), _START_FD)
        os.set_inheritable(_START_FD, True)

    def start(self) -> None:
        """Wait until the command is ready, or has failed to start, and let it go."""
        self._commands_end.close()
        try:
            if self._our_end.recv(1):
                self._started_at = time.perf_counter()
                self._our_end.send(b"\n")
        except OSError:  # it was killed meanwhile
            return

    def stop(self) -> None:
        if self._started_at is not None:
            os.write(self._seconds_fd, repr(time.perf_counter() - self._started_at).encode())


def _read_config() -> SupervisorConfig:
    """Read the first message on stdin, and no byte after it. Exit if it is cut short."""
    with open(0, "rb", buffering=0, closefd=False) as pipe:
        size = int.from_bytes(pipe.read(_LENGTH_BYTES))
        payload = b""
        while len(payload) < size and (chunk := pipe.read(size - len(payload))):
            payload += chunk
    if not size or len(payload) != size:
        sys.exit(1)
    config: SupervisorConfig = marshal.loads(payload)
    return config


def _create_syscall_supervisor(config: SupervisorConfig) -> SyscallSupervisor | None:
    """Prepare the Landlock sandbox, if the command is to run in it."""
    if not config["landlock"]:
        return None
    try:
        module = _import_confinement("syscall_supervisor")
        supervisor: SyscallSupervisor = module.SyscallSupervisor(**config["landlock"])
    except OSError as error:
        _exit_unstarted(config, error)
    return supervisor


def _import_confinement(name: str) -> ModuleType:
    """Import a module of the `confinement` package by path, since `harness` cannot be imported here."""
    sys.path.append(os.path.dirname(__file__))
    module: ModuleType = getattr(__import__(f"confinement.{name}"), name)
    return module


def _exec_command(
    config: SupervisorConfig, syscall_supervisor: SyscallSupervisor | None, stopwatch: _Stopwatch | None
) -> NoReturn:
    """In the child: confine this process, and replace it with the command."""
    try:
        os.dup2(config["stdin_fd"], 0)
        os.close(config["stdin_fd"])
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        if not config["attached"]:
            _confine(config, syscall_supervisor)
        if stopwatch:
            stopwatch.pass_to_command()
        os.execvpe(config["command"][0], config["command"], config["environment"])
    except BaseException as error:
        _exit_unstarted(config, error)


def _confine(config: SupervisorConfig, syscall_supervisor: SyscallSupervisor | None) -> None:
    os.setpgid(0, 0)  # a process group of its own, which one signal can kill
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    max_file_bytes = config["max_file_bytes"]
    if max_file_bytes and (hard_limit == resource.RLIM_INFINITY or max_file_bytes < hard_limit):
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    if config["read_only_dev"]:
        _import_confinement("mounts").make_dev_read_only()
    if syscall_supervisor:
        syscall_supervisor.confine_child()


def _exit_unstarted(config: SupervisorConfig, error: BaseException) -> NoReturn:
    os.write(2, f"cannot start {config['command'][0]}: {error}\n".encode(errors="replace"))
    os._exit(_CANNOT_START)


def _forward_signals(child: int) -> None:
    """Send the command each signal that arrives on stdin, and kill it when stdin closes."""
    while message := os.read(0, 1):
        _kill(child, message[0])
    _kill(child)


def _wait_for(child: int) -> int:
    """Return the command's wait status once it exits.

    Orphans are reaped meanwhile, or a command that waits for one to be gone would find it there for ever.
    """
    while True:
        pid, status = os.wait()
        if pid == child:
            return status


def _kill_descendants(group: int, *, whole_groups: bool) -> None:
    """Kill the command's process group, and every process that left it, until we have no children."""
    while True:
        _kill(-group)
        _kill_orphans(whole_groups=whole_groups)
        try:
            os.wait()
        except ChildProcessError:
            return


def _kill_orphans(*, whole_groups: bool) -> None:
    """Kill the processes that we have adopted. Only Linux lists them.

    `whole_groups` kills their groups too, which is safe only where those can hold no outside process.
    """
    children_file = f"/proc/self/task/{os.getpid()}/children"
    if not os.path.exists(children_file):
        return
    with open(children_file) as children:
        for orphan in map(int, children.read().split()):
            if whole_groups:
                group = os.getpgid(orphan)
                if group != os.getpgrp():
                    _kill(-group)
            _kill(orphan)


def _kill(target: int, number: int = signal.SIGKILL) -> None:
    """Signal a process, or a group if `target` is negative. It may be gone already."""
    try:  # noqa: SIM105 - importing contextlib would slow every command
        os.kill(target, number)
    except OSError:
        pass


if __name__ == "__main__":
    main()
