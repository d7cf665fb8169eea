"""Handlers for the system calls that change a file's mode, times or extended attributes.

Landlock does not control these calls. So the supervisor makes each change itself, and only to a file in
the command's writable folders. Extended attributes are named values that are kept beside a file's content.
"""

import errno
import os
import struct

from .folders import WritableFolders, fd_path
from .kernel import check_result, libc, os_error
from .syscall_request import AT_FDCWD, SyscallRequest, as_c_int

MODE_CALLS = ("chmod", "fchmod", "fchmodat", "fchmodat2")
TIME_CALLS = ("utime", "utimes", "futimesat", "utimensat")
SET_XATTR_CALLS = ("setxattr", "lsetxattr", "fsetxattr")
REMOVE_XATTR_CALLS = ("removexattr", "lremovexattr", "fremovexattr")

# How the calls name their file. Those in neither of the first two lists start with a path.
_CALLS_WITH_FILE_FD = ("fchmod", "fsetxattr", "fremovexattr")
_CALLS_WITH_FOLDER_FD = ("fchmodat", "fchmodat2", "futimesat", "utimensat")
_CALLS_WITH_FLAGS = ("fchmodat2", "utimensat")
_CALLS_ON_THE_LINK = ("lsetxattr", "lremovexattr")

_AT_SYMLINK_NOFOLLOW = 0x100
_AT_EMPTY_PATH = 0x1000
_MODE_BITS = 0o7777
_MAX_XATTR_BYTES = 65536
# The times of last access and last change: in whole seconds, or each followed by a fraction of a second.
_TWO_WHOLE_TIMES = struct.Struct("2q")
_TWO_PRECISE_TIMES = struct.Struct("4q")
_MICROSECONDS_PER_SECOND = 1_000_000
_NANOSECONDS_PER_MICROSECOND = 1000


class FileAttributeHandler:
    """Changes the attributes of a command's own files on its behalf, and refuses for any other file."""

    def __init__(self, folders: WritableFolders) -> None:
        self._folders = folders

    def set_mode(self, request: SyscallRequest) -> int:
        path, arguments = self._checked_target(request)
        os.chmod(path, arguments[0] & _MODE_BITS)
        return 0

    def set_times(self, request: SyscallRequest) -> int:
        path, arguments = self._checked_target(request)
        times_address = arguments[0]
        times = _read_times(request, times_address) if times_address else None
        return check_result(libc.utimensat(AT_FDCWD, path.encode(), times, 0))

    def set_xattr(self, request: SyscallRequest) -> int:
        path, arguments = self._checked_target(request)
        name_address, value_address, size, flags = arguments[:4]
        if size > _MAX_XATTR_BYTES:
            raise os_error(errno.E2BIG)
        name = request.read_string(name_address)
        value = request.read_bytes(value_address, size)
        os.setxattr(path, name, value, as_c_int(flags))
        return 0

    def remove_xattr(self, request: SyscallRequest) -> int:
        path, arguments = self._checked_target(request)
        os.removexattr(path, request.read_string(arguments[0]))
        return 0

    def _checked_target(self, request: SyscallRequest) -> tuple[str, tuple[int, ...]]:
        """Return a stable path to the file that the call names, and the call's remaining arguments.

        Raises EPERM unless the file is the command's own.
        """
        descriptor, arguments = _open_target(request)
        request.check_still_waiting()
        if not (_is_in_memory(descriptor) or self._folders.contain_all_links(descriptor)):
            raise os_error(errno.EPERM)
        return fd_path(descriptor), arguments


def _is_in_memory(descriptor: int) -> bool:
    """Whether this is a memfd: a file that lives only in memory, and has no name in any folder."""
    return os.readlink(fd_path(descriptor)).startswith("/memfd:") and not os.stat(descriptor).st_nlink


def _open_target(request: SyscallRequest) -> tuple[int, tuple[int, ...]]:
    """Open the file that the call names. Return our descriptor, and the call's remaining arguments."""
    syscall = request.syscall
    arguments = request.arguments
    if syscall in _CALLS_WITH_FILE_FD:
        return _open_caller_fd(request, arguments[0]), arguments[1:]

    flags = _lookup_flags(request)
    if flags & ~(_AT_SYMLINK_NOFOLLOW | _AT_EMPTY_PATH):
        raise os_error(errno.EINVAL)
    if syscall not in _CALLS_WITH_FOLDER_FD:
        arguments = (AT_FDCWD, *arguments)
    folder_fd, path_address = arguments[:2]
    remaining = arguments[2:]
    if not path_address and syscall in TIME_CALLS:  # this is how futimens names an open file
        return _open_caller_fd(request, folder_fd), remaining

    path = request.read_string(path_address)
    if not path and not flags & _AT_EMPTY_PATH:
        raise os_error(errno.ENOENT)
    follow_links = not flags & _AT_SYMLINK_NOFOLLOW
    return request.open_path(folder_fd, path, follow_links=follow_links), remaining


def _lookup_flags(request: SyscallRequest) -> int:
    """The flags that say how the call's path is to be looked up."""
    if request.syscall in _CALLS_WITH_FLAGS:
        return as_c_int(request.arguments[3])
    if request.syscall in _CALLS_ON_THE_LINK:
        return _AT_SYMLINK_NOFOLLOW
    return 0


def _open_caller_fd(request: SyscallRequest, descriptor: int) -> int:
    if as_c_int(descriptor) < 0 or not os.path.lexists(request.caller_fd_path(descriptor)):
        raise os_error(errno.EBADF)
    return request.open_path(descriptor, "")


def _read_times(request: SyscallRequest, address: int) -> bytes:
    """Read a call's two times, and convert them to the seconds and nanoseconds that utimensat takes."""
    if request.syscall == "utimensat":
        return request.read_bytes(address, _TWO_PRECISE_TIMES.size)
    if request.syscall == "utime":
        accessed, modified = _TWO_WHOLE_TIMES.unpack(request.read_bytes(address, _TWO_WHOLE_TIMES.size))
        return _TWO_PRECISE_TIMES.pack(accessed, 0, modified, 0)
    packed = request.read_bytes(address, _TWO_PRECISE_TIMES.size)
    accessed, accessed_micros, modified, modified_micros = _TWO_PRECISE_TIMES.unpack(packed)
    return _TWO_PRECISE_TIMES.pack(
        accessed, _to_nanoseconds(accessed_micros), modified, _to_nanoseconds(modified_micros)
    )


def _to_nanoseconds(microseconds: int) -> int:
    if not 0 <= microseconds < _MICROSECONDS_PER_SECOND:
        raise os_error(errno.EINVAL)
    return microseconds * _NANOSECONDS_PER_MICROSECOND
