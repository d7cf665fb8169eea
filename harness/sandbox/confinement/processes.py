"""Letting a job see, signal and group its own processes, and no others."""

import errno
import os

from .folders import link_to
from .kernel import refusal
from .request import CURRENT_FOLDER, Request, as_int, field_in

SIGNAL_CALLS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
GROUP_CALLS = ("setsid", "setpgid")
_ABOUT_THE_MACHINE = (
    *("cpuinfo", "meminfo", "stat", "vmstat", "zoneinfo", "swaps", "loadavg", "uptime"),
    *("diskstats", "partitions", "filesystems", "cgroups", "version", "sys"),
)


def _is_ours(process: int) -> bool:
    """Orphans come to the warden, so all of the job's processes descend from it."""
    while process > 1:
        try:
            parent = int(field_in(f"/proc/{process}/status", "PPid"))
        except OSError:
            return False
        if parent == os.getpid():
            return True
        process = parent
    return False


def _group_is_ours(group: int) -> bool:
    """The job has its own sessions, so no group holds both its processes and others."""
    for process in (group, *(int(name) for name in os.listdir("/proc") if name.isdigit())):
        try:
            if os.getpgid(process) == group:
                return _is_ours(process)
        except ProcessLookupError:
            continue
    return False


def send_signal(request: Request) -> None:
    """Is needed only where Landlock is too old to hold signals in."""
    target = as_int(request.arguments[0])
    if request.call == "kill" and target <= 0:
        allowed = target == 0 or (target != -1 and _group_is_ours(-target))
    else:
        allowed = _is_ours(target)
    if not allowed:
        os.kill(target, 0)  # raises if there is no such process
        raise refusal(errno.EPERM)


class Groups:
    def __init__(self) -> None:
        self.frozen = False
        """Once no process can leave its group, killing a group at a time outruns any forking."""

    def change(self, request: Request) -> int | None:
        if self.frozen:
            return 0
        if request.call == "setpgid" and as_int(request.arguments[1]) == os.getpgrp():
            raise refusal(errno.EPERM)
        if request.call == "setsid" and os.getpgid(request.thread) == request.process:
            return request.process  # the warden made the command a leader, and a leader would be refused
        return None


def open_in_proc(request: Request, path: str, flags: int) -> int | None:
    """Opens a file on the machine as a whole or on one of the job's processes. Landlock judges the rest."""
    if flags & (os.O_ACCMODE | os.O_CREAT):
        return None
    if (named := path.split("/")[2]).isdigit() and not _is_ours(int(named)):
        raise refusal(errno.ESRCH)  # which psutil and ps take for a process that has ended
    try:
        found = request.find(CURRENT_FOLDER, path, follow=not flags & os.O_NOFOLLOW)
    except OSError:
        return None
    real = os.readlink(link_to(found))
    if not real.startswith("/proc/") or os.fstat(found).st_dev != os.stat("/proc").st_dev:
        return None
    first, *rest = real.split("/")[2:]
    if "net" not in rest and (first in _ABOUT_THE_MACHINE or (first.isdigit() and _is_ours(int(first)))):
        return request.give(request.hold(os.open(link_to(found), os.O_RDONLY)), flags)
    return None
