"""A system call that waits for the warden's answer.

Its caller can change a path or a descriptor after we have looked. So a call is let through only if its bare
numbers make it safe, or Landlock will judge it. Otherwise the warden does the work, on what it looked at.
"""

import ctypes
import errno
import os
import struct
from fcntl import ioctl

from .kernel import libc, refusal

CURRENT_FOLDER = -100
_RECEIVE = 0xC0502100
_SEND = 0xC0182101
_IS_WAITING = 0x40082102
_ADD_DESCRIPTOR = 0x40182103
_SET_FLAGS = 0x40082104
_LET_THROUGH = _AT_THIS_NUMBER = _STAY_ON_THIS_CPU = 1
_QUESTION = struct.Struct("QIIiIQ6Q")
_ANSWER = struct.Struct("QqiI")
_HUNG_UP = 0x10
_LONGEST_PATH = 4096


class UnreadableError(Exception):
    """The kernel does not let us read the caller's memory."""


def hurry(listener: int) -> None:
    """Has a caller hand its CPU straight to us, which is several times faster."""
    try:
        ioctl(listener, _SET_FLAGS, _STAY_ON_THIS_CPU)
    except OSError:  # before Linux 6.6
        return


def all_have_ended(listener: int) -> bool:
    """Whether no process is left that could ask."""
    watched = ctypes.create_string_buffer(struct.pack("ihh", listener, 0, 0))
    return bool(
        libc.poll(watched, ctypes.c_ulong(1), 0) > 0 and struct.unpack_from("ihh", watched)[2] & _HUNG_UP
    )


def as_int(argument: int) -> int:
    """An argument that C declares as an int."""
    return (argument & 0x7FFFFFFF) - (argument & 0x80000000)


def field_in(file: str, name: str) -> str:
    """A value from one of /proc's files of `name: value` lines."""
    with open(file, "rb") as lines:
        for line in lines:
            if line.startswith(f"{name}:".encode()):
                return line.split()[1].decode()
    raise refusal(errno.ESRCH)


class Request:
    def __init__(self, listener: int, names: dict[int, str]) -> None:
        """Waits for the next one."""
        question = bytearray(_QUESTION.size)
        ioctl(listener, _RECEIVE, question)
        fields: tuple[int, ...] = _QUESTION.unpack(question)
        self._listener = listener
        self._id = fields[0]
        self.thread = fields[1]
        self.call = names[fields[3]]
        self.arguments = fields[6:]
        self._held: list[int] = []

    @property
    def process(self) -> int:
        return int(field_in(f"/proc/{self.thread}/status", "Tgid"))

    def read(self, address: int, size: int) -> bytes:
        if len(found := self._read_up_to(address, size)) < size:
            raise refusal(errno.EFAULT)
        return found

    def text(self, address: int) -> str:
        found, end, _ = self._read_up_to(address, _LONGEST_PATH).partition(b"\0")
        if not end:
            raise refusal(errno.ENAMETOOLONG)
        return os.fsdecode(found)

    def _read_up_to(self, address: int, size: int) -> bytes:
        try:
            memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        except PermissionError:
            self.confirm()  # a process that is dying is closed to us too
            raise UnreadableError from None
        try:
            return os.pread(memory, size, address)
        except (OSError, OverflowError):
            raise refusal(errno.EFAULT) from None
        finally:
            os.close(memory)

    def link_to(self, descriptor: int) -> str:
        """Where /proc shows one of the caller's descriptors."""
        number = as_int(descriptor)
        return f"/proc/{self.thread}/cwd" if number == CURRENT_FOLDER else f"/proc/{self.thread}/fd/{number}"

    def full_path(self, folder: int, address: int) -> str:
        """What the caller seems to mean. Links are not followed, so it proves nothing."""
        if not (path := self.text(address)).startswith("/"):
            path = os.path.join(os.readlink(self.link_to(folder)), path)
        return os.path.normpath(path).replace("//", "/")

    def find(self, folder: int, path: str, follow: bool = True) -> int:
        """A descriptor of ours for the caller's path. An empty path is `folder` itself."""
        if not path:
            return self.hold(os.open(self.link_to(folder), os.O_PATH))
        flags = os.O_PATH if follow else os.O_PATH | os.O_NOFOLLOW
        if path.startswith("/"):
            return self.hold(os.open(self._with_its_own_self(path), flags))
        return self.hold(os.open(path, flags, dir_fd=self.find(folder, "")))

    def _with_its_own_self(self, path: str) -> str:
        for prefix, part in (
            ("/proc/self/", ""),
            ("/proc/thread-self/", f"task/{self.thread}/"),
            ("/dev/fd/", "fd/"),
        ):
            if path.startswith(prefix):
                return f"/proc/{self.process}/{part}{path.removeprefix(prefix)}"
        return path

    def hold(self, descriptor: int) -> int:
        """Keeps it open until the answer is sent."""
        self._held.append(descriptor)
        return descriptor

    def confirm(self) -> None:
        """Raises if the caller has gone, since then its id may be another's, and what we read too."""
        ioctl(self._listener, _IS_WAITING, struct.pack("Q", self._id))

    def give(self, descriptor: int, flags: int, number: int | None = None) -> int:
        """Copies a descriptor into the caller, and gives its number there. `flags` are open's."""
        where = 0 if number is None else _AT_THIS_NUMBER
        order = struct.pack("QIIII", self._id, where, descriptor, number or 0, flags & os.O_CLOEXEC)
        given: int = ioctl(self._listener, _ADD_DESCRIPTOR, bytearray(order))
        return given

    def answer(self, result: int | None, error: int = 0) -> None:
        """With no result, the call is let through."""
        flags = _LET_THROUGH if result is None else 0
        try:
            ioctl(self._listener, _SEND, bytearray(_ANSWER.pack(self._id, result or 0, -error, flags)))
        except OSError:  # the caller was killed or interrupted
            return
        finally:
            for descriptor in self._held:
                os.close(descriptor)
