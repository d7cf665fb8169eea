"""Handlers that let a command see, signal and group its own processes, and no others.

A process group is a set of processes that one signal reaches together. A session is a set of groups.
"""

import errno
import os

from .folders import fd_path
from .kernel import os_error
from .syscall_request import AT_FDCWD, SyscallRequest, as_c_int, read_proc_field

SIGNAL_CALLS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
GROUP_CALLS = ("setsid", "setpgid")
# Special targets of kill. Any other negative number names a process group.
_CALLERS_GROUP = 0
_EVERY_PROCESS = -1
# The entries of /proc that describe the machine as a whole.
_MACHINE_ENTRIES = (
    "cpuinfo",
    "meminfo",
    "stat",
    "vmstat",
    "zoneinfo",
    "swaps",
    "loadavg",
    "uptime",
    "diskstats",
    "partitions",
    "filesystems",
    "cgroups",
    "version",
    "sys",
)


def check_signal(request: SyscallRequest) -> None:
    """Let a signal through only to the command's own processes. A recent Landlock does this by itself."""
    target = as_c_int(request.arguments[0])
    if not _may_signal(request.syscall, target):
        os.kill(target, 0)  # sends nothing, but raises if there is no such process
        raise os_error(errno.EPERM)


class ProcessGroupHandler:
    """Lets a command's processes start groups and sessions, until the time comes to kill them all."""

    def __init__(self) -> None:
        self._is_frozen = False

    def freeze(self) -> None:
        """Keep every process in its group from now on, so that killing whole groups outruns any forking."""
        self._is_frozen = True

    def change_group(self, request: SyscallRequest) -> int | None:
        """Answer setsid or setpgid. No process may join the supervisor's own group."""
        if self._is_frozen:
            return 0
        if request.syscall == "setpgid" and as_c_int(request.arguments[1]) == os.getpgrp():
            raise os_error(errno.EPERM)
        if request.syscall == "setsid" and os.getpgid(request.thread_id) == request.process_id:
            # The kernel refuses this to a group's leader, and the supervisor made the command one.
            return request.process_id
        return None


def open_in_proc(request: SyscallRequest, path: str, flags: int) -> int | None:
    """Open a file in /proc for the caller, if it describes the machine or one of the command's processes.

    Any other open is let through, for Landlock to check.
    """
    if flags & (os.O_ACCMODE | os.O_CREAT):
        return None
    entry = path.split("/")[2]
    if entry.isdigit() and not _is_sandboxed(int(entry)):
        raise os_error(errno.ESRCH)  # which psutil and ps take for a process that has ended
    try:
        path_fd = request.open_path(AT_FDCWD, path, follow_links=not flags & os.O_NOFOLLOW)
    except OSError:
        return None
    if not _is_visible_proc_file(path_fd):
        return None
    descriptor = request.close_after_response(os.open(fd_path(path_fd), os.O_RDONLY))
    return request.install_descriptor(descriptor, flags)


def _is_visible_proc_file(descriptor: int) -> bool:
    """Whether this file, with links resolved, is truly in /proc and in a part that the command may read."""
    real_path = os.readlink(fd_path(descriptor))
    if not real_path.startswith("/proc/") or os.fstat(descriptor).st_dev != os.stat("/proc").st_dev:
        return False
    entry, *inner_parts = real_path.split("/")[2:]
    # We may have rights that the caller lacks, so we never open a process's memory for it.
    if "net" in inner_parts or "mem" in inner_parts:
        return False
    return entry in _MACHINE_ENTRIES or (entry.isdigit() and _is_sandboxed(int(entry)))


def _may_signal(syscall: str, target: int) -> bool:
    if syscall != "kill" or target > 0:
        return _is_sandboxed(target)
    if target == _CALLERS_GROUP:
        return True
    if target == _EVERY_PROCESS:
        return False
    return _is_sandboxed_group(-target)


def _is_sandboxed(pid: int) -> bool:
    """Whether a process is the command's. The supervisor adopts orphans, so all of those descend from it."""
    while pid > 1:
        try:
            parent = int(read_proc_field(f"/proc/{pid}/status", "PPid"))
        except OSError:
            return False
        if parent == os.getpid():
            return True
        pid = parent
    return False


def _is_sandboxed_group(group: int) -> bool:
    """Whether a process group is the command's, going by any one member.

    The command has its own sessions, so no group holds both its processes and others.
    """
    all_pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    for pid in (group, *all_pids):
        try:
            if os.getpgid(pid) == group:
                return _is_sandboxed(pid)
        except ProcessLookupError:
            continue
    return False
