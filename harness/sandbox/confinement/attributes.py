"""Setting the mode, times and extended attributes of a job's own files, which Landlock does not guard."""

import errno
import os
import struct

from .folders import Folders, link_to
from .kernel import checked, libc, refusal
from .request import CURRENT_FOLDER, Request, as_int

MODE_CALLS = ("chmod", "fchmod", "fchmodat", "fchmodat2")
TIME_CALLS = ("utime", "utimes", "futimesat", "utimensat")
SET_CALLS = ("setxattr", "lsetxattr", "fsetxattr")
REMOVE_CALLS = ("removexattr", "lremovexattr", "fremovexattr")

_BY_DESCRIPTOR = ("fchmod", "fsetxattr", "fremovexattr")
_FROM_A_FOLDER = ("fchmodat", "fchmodat2", "futimesat", "utimensat")
_WITH_FLAGS = ("fchmodat2", "utimensat")
_OF_THE_LINK = ("lsetxattr", "lremovexattr")
_NO_FOLLOW = 0x100
_EMPTY_PATH = 0x1000
_LARGEST_VALUE = 65536


class Attributes:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders

    def set_mode(self, request: Request) -> int:
        file, (mode, *_) = self._own_file(request)
        os.chmod(file, mode & 0o7777)
        return 0

    def set_times(self, request: Request) -> int:
        file, (address, *_) = self._own_file(request)
        times = _as_timespecs(request, address) if address else None
        return checked(libc.utimensat(CURRENT_FOLDER, file.encode(), times, 0))

    def set_extended(self, request: Request) -> int:
        file, (name, value, size, flags, *_) = self._own_file(request)
        if size > _LARGEST_VALUE:
            raise refusal(errno.E2BIG)
        os.setxattr(file, request.text(name), request.read(value, size), as_int(flags))
        return 0

    def remove_extended(self, request: Request) -> int:
        file, (name, *_) = self._own_file(request)
        os.removexattr(file, request.text(name))
        return 0

    def _own_file(self, request: Request) -> tuple[str, tuple[int, ...]]:
        """A path of ours to the file that the call names, and the call's other arguments."""
        descriptor, rest = _named_by(request)
        request.confirm()
        in_memory = (
            os.readlink(link_to(descriptor)).startswith("/memfd:") and not os.stat(descriptor).st_nlink
        )
        if not (in_memory or self._folders.contain_every_name(descriptor)):
            raise refusal(errno.EPERM)
        return link_to(descriptor), rest


def _named_by(request: Request) -> tuple[int, tuple[int, ...]]:
    call = request.call
    arguments = request.arguments
    if call in _BY_DESCRIPTOR:
        return _open_file(request, arguments[0]), arguments[1:]
    flags = as_int(arguments[3]) if call in _WITH_FLAGS else _NO_FOLLOW if call in _OF_THE_LINK else 0
    if flags & ~(_NO_FOLLOW | _EMPTY_PATH):
        raise refusal(errno.EINVAL)
    if call not in _FROM_A_FOLDER:
        arguments = (CURRENT_FOLDER, *arguments)
    folder = arguments[0]
    address = arguments[1]
    rest = arguments[2:]
    if not address and call in TIME_CALLS:  # as futimens asks
        return _open_file(request, folder), rest
    if not (path := request.text(address)) and not flags & _EMPTY_PATH:
        raise refusal(errno.ENOENT)
    return request.find(folder, path, follow=not flags & _NO_FOLLOW), rest


def _open_file(request: Request, descriptor: int) -> int:
    if as_int(descriptor) < 0 or not os.path.lexists(request.link_to(descriptor)):
        raise refusal(errno.EBADF)
    return request.find(descriptor, "")


def _as_timespecs(request: Request, address: int) -> bytes:
    if request.call == "utimensat":
        return request.read(address, 32)
    if request.call == "utime":
        accessed, modified = struct.unpack("2q", request.read(address, 16))
        return struct.pack("4q", accessed, 0, modified, 0)
    times = list(struct.unpack("4q", request.read(address, 32)))
    for microseconds in (1, 3):
        if not 0 <= times[microseconds] < 1_000_000:
            raise refusal(errno.EINVAL)
        times[microseconds] *= 1000
    return struct.pack("4q", *times)
