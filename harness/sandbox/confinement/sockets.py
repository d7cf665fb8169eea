"""Handlers that allow Unix sockets in a command's writable folders, and nowhere else.

multiprocessing's managers and fork server need such sockets. The supervisor binds or connects a socket of
its own, and puts it in the place of the caller's. Each call needs its own thread: binding confines that
thread for good, and connecting waits for the command's server.
"""

from __future__ import annotations

import errno
import os
import sys
from _thread import allocate_lock

from . import denials, landlock
from .folders import WritableFolders, fd_path
from .kernel import os_error
from .syscall_request import AT_FDCWD, SyscallRequest, as_c_int, read_proc_field

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
else:
    import _socket as socket

SOCKET_CALLS = ("bind", "connect")
# An address is the number of its family, and then a path.
_FAMILY_BYTES = 2
_MAX_ADDRESS_BYTES = 110


class UnixSocketHandler:
    """Binds and connects Unix sockets on a command's behalf."""

    def __init__(self, folders: WritableFolders, denial_log: denials.DenialLog) -> None:
        self._folders = folders
        self._denial_log = denial_log
        self._working_folder_lock = allocate_lock()  # all our threads share one working folder

    def bind(self, request: SyscallRequest) -> int:
        path, flags = _read_path_and_flags(request)
        try:
            if not path:  # an abstract address, which is in no folder and which the whole machine would see
                raise os_error(errno.EACCES)
            socket_fd = _new_socket(request, flags)
            working_folder_fd = request.open_path(AT_FDCWD, "")
            self._bind_under_landlock(socket_fd, working_folder_fd, path)
        except PermissionError:
            self._denial_log.record(denials.UNIX_SOCKET, path or "an abstract address")
            raise
        request.install_descriptor(socket_fd, flags, replacing=as_c_int(request.arguments[0]))
        return 0

    def connect(self, request: SyscallRequest) -> int:
        path, flags = _read_path_and_flags(request)
        if not path:
            raise os_error(errno.EACCES)
        target_fd = request.open_path(AT_FDCWD, path)
        if not self._folders.contain(target_fd):
            raise os_error(errno.EACCES)
        client = socket.socket(fileno=os.dup(_new_socket(request, flags)))
        try:
            client.connect(fd_path(target_fd))
            request.install_descriptor(client.fileno(), flags, replacing=as_c_int(request.arguments[0]))
        finally:
            client.close()
        return 0

    def _bind_under_landlock(self, socket_fd: int, working_folder_fd: int, path: str) -> None:
        """Confine this thread to the writable folders, and then bind the socket to the caller's path.

        A socket keeps the path by which it was bound. So we must use the caller's, and let Landlock check it.
        """
        landlock.restrict(readable=[], writable=self._folders.stable_paths, listable=[], network="none")
        server = socket.socket(fileno=os.dup(socket_fd))
        try:
            with self._working_folder_lock:
                os.fchdir(working_folder_fd)
                server.bind(path)
        finally:
            server.close()


def _read_path_and_flags(request: SyscallRequest) -> tuple[str, int]:
    """Return the path in the call's address, and the flags of the caller's socket, such as O_NONBLOCK."""
    caller_fd = as_c_int(request.arguments[0])
    size = as_c_int(request.arguments[2])
    if not _FAMILY_BYTES <= size <= _MAX_ADDRESS_BYTES:
        raise os_error(errno.EINVAL)
    address = request.read_bytes(request.arguments[1], size)
    if int.from_bytes(address[:_FAMILY_BYTES], sys.byteorder) != socket.AF_UNIX:
        raise os_error(errno.EAFNOSUPPORT)
    if not os.readlink(request.caller_fd_path(caller_fd)).startswith("socket:"):
        raise os_error(errno.ENOTSOCK)
    flags = int(read_proc_field(f"/proc/{request.thread_id}/fdinfo/{caller_fd}", "flags"), base=8)
    request.check_still_waiting()
    path, _, _ = address[_FAMILY_BYTES:].partition(b"\0")
    return os.fsdecode(path), flags


def _new_socket(request: SyscallRequest, flags: int) -> int:
    """Make a Unix socket that blocks if the caller's does. It is closed once the call is answered."""
    descriptor = request.close_after_response(socket.socket(socket.AF_UNIX).detach())
    os.set_blocking(descriptor, not flags & os.O_NONBLOCK)
    return descriptor
