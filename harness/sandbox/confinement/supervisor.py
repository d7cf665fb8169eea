"""Confining a job, and answering the system calls that its filter puts to the warden."""

from __future__ import annotations

import errno
import os
import sys
from _thread import start_new_thread

from . import attributes, landlock, mounts, processes, seccomp, temporary
from .folders import Folders
from .kernel import drop_capabilities, refusal, system_calls
from .notes import Notes
from .request import CURRENT_FOLDER, Request, UnreadableError, all_have_ended, as_int, hurry
from .sockets import SOCKET_CALLS, Sockets

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from collections.abc import Callable

    # Gives the call's result, or None to let it through, or raises its error.
    Handler = Callable[[Request], int | None]
else:
    import _socket as socket

_MACHINE_WIDE_CALLS = ("shmget", "semget", "msgget", "mq_open")
_OPEN_CALLS = ("open", "openat", "creat")
_JUDGED_BY_LANDLOCK = (*_OPEN_CALLS, *temporary.MAKING_CALLS, *temporary.UNLINK_CALLS)
_WITHHELD = ("/proc/net/", "/dev/ptmx")


class Supervisor:
    """Is made before the fork. Then the child calls `confine`, and the warden `start`."""

    def __init__(
        self,
        readable: list[str],
        writable: list[str],
        devices: list[str],
        listable: list[str],
        network: int | str,
        own: str,
        mount: bool,
        notes: int,
    ) -> None:
        """`own` is the job's temporary folder, and `mount` says whether to mount it at /tmp and /dev/shm."""
        os.set_inheritable(notes, False)
        self._notes = Notes(notes)
        self._groups = processes.Groups()
        self._temporary: temporary.Temporary | None = None
        if mount:
            mounts.make_private(own, readable, writable)
        else:
            granted = [*readable, *writable, *listable]
            granted += [os.path.realpath(path) for path in granted]
            self._temporary = temporary.Temporary(own, granted, self._notes)
        writable = [*writable, *(mounts.TEMPORARY if mount else ())]
        self._folders = Folders(writable)
        self._paths = (readable, [*writable, *devices], listable)
        self._network = network
        self._reads_proc = "/proc" in readable
        self._handlers = self._choose_handlers()
        self._ours, self._theirs = socket.socketpair()

    def confine(self) -> None:
        landlock.restrict(*self._paths, self._network)
        listener = seccomp.restrict(self._network, list(self._handlers))
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, listener.to_bytes(4, sys.byteorder))
        self._theirs.sendmsg([b"."], [rights])
        os.close(listener)

    def start(self) -> None:
        self._theirs.close()
        start_new_thread(self._serve, ())

    def freeze_groups(self) -> None:
        self._groups.frozen = True

    def _choose_handlers(self) -> dict[str, Handler]:
        files = attributes.Attributes(self._folders)
        handlers: dict[str, Handler] = {}
        handlers |= dict.fromkeys(attributes.MODE_CALLS, files.set_mode)
        handlers |= dict.fromkeys(attributes.TIME_CALLS, files.set_times)
        handlers |= dict.fromkeys(attributes.SET_CALLS, files.set_extended)
        handlers |= dict.fromkeys(attributes.REMOVE_CALLS, files.remove_extended)
        handlers |= dict.fromkeys(_MACHINE_WIDE_CALLS, self._refuse_machine_wide)
        if self._temporary or not self._reads_proc:
            handlers |= dict.fromkeys(_OPEN_CALLS, self._open)
        if self._temporary:
            handlers |= dict.fromkeys(temporary.MAKING_CALLS, self._temporary.make)
            handlers |= dict.fromkeys(temporary.UNLINK_CALLS, self._temporary.unlink)
        if self._network == "none":
            sockets = Sockets(self._folders, self._notes)
            handlers |= {"bind": sockets.bind, "connect": sockets.connect}
        if landlock.version() < landlock.HOLDS_SIGNALS:
            handlers |= dict.fromkeys(processes.SIGNAL_CALLS, processes.send_signal)
        if os.path.exists("/proc/thread-self/children"):  # by which the warden finds other groups
            handlers |= dict.fromkeys(processes.GROUP_CALLS, self._groups.change)
        return handlers

    def _serve(self) -> None:
        if not (rights := self._ours.recvmsg(1, socket.CMSG_SPACE(4))[1]):
            return  # the child could not be confined, and says why
        listener = int.from_bytes(rights[0][2], sys.byteorder)
        drop_capabilities()  # so that we do nothing for the job that it could not do
        hurry(listener)
        names = {number: name for name, number in system_calls()[1].items()}
        while True:
            try:
                request = Request(listener, names)
            except (FileNotFoundError, InterruptedError):  # its caller was killed or interrupted
                if all_have_ended(listener):
                    return
                continue
            if request.call in SOCKET_CALLS:
                self._answer_apart(request)
            else:
                self._answer(request)

    def _answer_apart(self, request: Request) -> None:
        try:
            start_new_thread(self._answer, (request,))
        except RuntimeError:
            request.answer(0, errno.EAGAIN)

    def _answer(self, request: Request) -> None:
        try:
            result = self._handlers[request.call](request)
        except UnreadableError:
            self._notes.add("memory", request.call)
            if request.call in _JUDGED_BY_LANDLOCK:
                request.answer(None)
            else:
                request.answer(0, errno.EPERM)
        except OSError as error:
            request.answer(0, error.errno or errno.EPERM)
        except (ValueError, OverflowError, RecursionError):  # no argument may end this thread
            request.answer(0, errno.EINVAL)
        else:
            request.answer(result)

    def _open(self, request: Request) -> int | None:
        arguments = request.arguments
        if request.call == "creat":
            arguments = (arguments[0], os.O_CREAT | os.O_WRONLY | os.O_TRUNC, arguments[1])
        if request.call != "openat":
            arguments = (CURRENT_FOLDER, *arguments)
        path = request.full_path(*arguments[:2])
        flags = as_int(arguments[2])
        if path.startswith(_WITHHELD):
            self._notes.add("withheld", path)
        if path.startswith("/proc/") and not self._reads_proc:
            return processes.open_in_proc(request, path, flags)
        if self._temporary and path.startswith(mounts.TEMPORARY):
            return self._temporary.open(request, path, flags, arguments[3])
        return None

    def _refuse_machine_wide(self, request: Request) -> int:
        self._notes.add("ipc", request.call)
        raise refusal(errno.EPERM)
