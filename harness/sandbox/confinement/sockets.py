"""Unix sockets in a job's own folders, which multiprocessing's managers and fork server need.

The warden binds or connects a socket of its own, and puts it in the place of the caller's. Each call needs
a thread of its own: binding confines that thread for good, and connecting waits for the job's server.
"""

from __future__ import annotations

import errno
import os
import sys
from _thread import allocate_lock

from . import landlock
from .folders import Folders, link_to
from .kernel import refusal
from .notes import Notes
from .request import CURRENT_FOLDER, Request, as_int, field_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
else:
    import _socket as socket

SOCKET_CALLS = ("bind", "connect")
_LONGEST_ADDRESS = 110


class Sockets:
    def __init__(self, folders: Folders, notes: Notes) -> None:
        self._folders = folders
        self._notes = notes
        self._changing_folder = allocate_lock()

    def bind(self, request: Request) -> int:
        path, flags = _path_and_flags(request)
        try:
            if not path:  # an abstract name, which the whole machine would see
                raise refusal(errno.EACCES)
            ours = _new_socket(request, flags)
            self._bind_confined(ours, request.find(CURRENT_FOLDER, ""), path)
        except PermissionError:
            self._notes.add("socket", path or "an abstract address")
            raise
        request.give(ours, flags, as_int(request.arguments[0]))
        return 0

    def connect(self, request: Request) -> int:
        path, flags = _path_and_flags(request)
        if not path or not self._folders.contain(found := request.find(CURRENT_FOLDER, path)):
            raise refusal(errno.EACCES)
        ours = socket.socket(fileno=os.dup(_new_socket(request, flags)))
        try:
            ours.connect(link_to(found))
            request.give(ours.fileno(), flags, as_int(request.arguments[0]))
        finally:
            ours.close()
        return 0

    def _bind_confined(self, descriptor: int, folder: int, path: str) -> None:
        """A socket keeps the path that it was bound by, so we use the caller's, and Landlock judges it."""
        landlock.restrict([], self._folders.links, [], "none")
        ours = socket.socket(fileno=os.dup(descriptor))
        try:
            with self._changing_folder:
                os.fchdir(folder)
                ours.bind(path)
        finally:
            ours.close()


def _path_and_flags(request: Request) -> tuple[str, int]:
    descriptor, address, size = request.arguments[:3]
    if not 2 <= as_int(size) <= _LONGEST_ADDRESS:
        raise refusal(errno.EINVAL)
    given = request.read(address, as_int(size))
    if int.from_bytes(given[:2], sys.byteorder) != socket.AF_UNIX:
        raise refusal(errno.EAFNOSUPPORT)
    if not os.readlink(request.link_to(descriptor)).startswith("socket:"):
        raise refusal(errno.ENOTSOCK)
    flags = int(field_in(f"/proc/{request.thread}/fdinfo/{as_int(descriptor)}", "flags"), 8)
    request.confirm()
    return os.fsdecode(given[2:].partition(b"\0")[0]), flags


def _new_socket(request: Request, flags: int) -> int:
    descriptor = request.hold(socket.socket(socket.AF_UNIX).detach())
    os.set_blocking(descriptor, not flags & os.O_NONBLOCK)
    return descriptor
