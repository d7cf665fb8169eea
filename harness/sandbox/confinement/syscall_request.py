"""A system call that seccomp has suspended until the supervisor answers it.

The supervisor receives such calls on the listener, a file descriptor that comes with the seccomp filter.

The caller's other threads can change a path or a descriptor after we have inspected it. So a call is let
through to the kernel only if its numeric arguments alone make it safe, or if Landlock will check it.
Otherwise the supervisor performs the operation itself, on the very file that it inspected.
"""

import ctypes
import errno
import os
import struct
from fcntl import ioctl

from .kernel import libc, os_error

AT_FDCWD = -100
"""Stands for the working folder, where a system call takes the descriptor of a folder."""

# The listener's ioctl commands, which linux/seccomp.h names SECCOMP_IOCTL_NOTIF_*, and their flags.
_NOTIF_RECV = 0xC0502100
_NOTIF_SEND = 0xC0182101
_NOTIF_ID_VALID = 0x40082102
_NOTIF_ADDFD = 0x40182103
_NOTIF_SET_FLAGS = 0x40082104
_FLAG_CONTINUE = 1
_FLAG_SETFD = 1
_FLAG_SYNC_WAKE_UP = 1
# id, thread, flags, system call, architecture, instruction pointer, six arguments
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
# id, result, negated errno, flags
_RESPONSE = struct.Struct("QqiI")
_POLLHUP = 0x10
_PATH_MAX = 4096


class UnreadableMemoryError(Exception):
    """The kernel does not let us read the caller's memory."""


def enable_fast_wakeup(listener: int) -> None:
    """Have each caller hand its CPU straight to the supervisor, which is several times faster."""
    try:
        ioctl(listener, _NOTIF_SET_FLAGS, _FLAG_SYNC_WAKE_UP)
    except OSError:  # before Linux 6.6
        return


def all_callers_exited(listener: int) -> bool:
    """Whether every process under the listener's filter has exited."""
    pollfd = ctypes.create_string_buffer(struct.pack("ihh", listener, 0, 0))
    if libc.poll(pollfd, ctypes.c_ulong(1), 0) <= 0:
        return False
    _, _, events = struct.unpack_from("ihh", pollfd)
    return bool(events & _POLLHUP)


def as_c_int(argument: int) -> int:
    """Read a raw 64-bit argument as the signed 32-bit `int` that C declares it to be."""
    return (argument & 0x7FFFFFFF) - (argument & 0x80000000)


def read_proc_field(path: str, name: str) -> str:
    """Read one value from a file in /proc that is made of `name: value` lines."""
    with open(path, "rb") as lines:
        for line in lines:
            if line.startswith(f"{name}:".encode()):
                return line.split()[1].decode()
    raise os_error(errno.ESRCH)


class SyscallRequest:
    """One suspended system call: its name and arguments, access to its caller, and the way to answer."""

    def __init__(self, listener: int, syscall_names: dict[int, str]) -> None:
        """Wait for the next suspended call."""
        notification = bytearray(_NOTIFICATION.size)
        ioctl(listener, _NOTIF_RECV, notification)
        fields: tuple[int, ...] = _NOTIFICATION.unpack(notification)
        self._listener = listener
        self._id = fields[0]
        self.thread_id = fields[1]
        self.syscall = syscall_names[fields[3]]
        self.arguments = fields[6:]
        self._descriptors_to_close: list[int] = []

    @property
    def process_id(self) -> int:
        """The id of the process to which the calling thread belongs."""
        return int(read_proc_field(f"/proc/{self.thread_id}/status", "Tgid"))

    def read_bytes(self, address: int, size: int) -> bytes:
        """Read exactly `size` bytes of the caller's memory."""
        content = self._read_up_to(address, size)
        if len(content) < size:
            raise os_error(errno.EFAULT)
        return content

    def read_string(self, address: int) -> str:
        """Read a C string, such as a path, from the caller's memory."""
        content, terminator, _ = self._read_up_to(address, _PATH_MAX).partition(b"\0")
        if not terminator:
            raise os_error(errno.ENAMETOOLONG)
        return os.fsdecode(content)

    def read_absolute_path(self, folder_fd: int, address: int) -> str:
        """Read a path argument, and make it absolute by the caller's descriptor `folder_fd`.

        Links are not followed, so the result is only what the caller seems to mean. It proves nothing.
        """
        path = self.read_string(address)
        if not path.startswith("/"):
            path = os.path.join(os.readlink(self.caller_fd_path(folder_fd)), path)
        return os.path.normpath(path).replace("//", "/")

    def caller_fd_path(self, descriptor: int) -> str:
        """The link in /proc that shows one of the caller's descriptors."""
        number = as_c_int(descriptor)
        if number == AT_FDCWD:
            return f"/proc/{self.thread_id}/cwd"
        return f"/proc/{self.thread_id}/fd/{number}"

    def open_path(self, folder_fd: int, path: str, *, follow_links: bool = True) -> int:
        """Open the file that the caller means by `path`, from its descriptor `folder_fd`.

        An empty path means `folder_fd` itself. The result is an O_PATH descriptor of ours, which pins the
        file and gives no access to its content. It is closed once the call is answered.
        """
        if not path:
            descriptor = os.open(self.caller_fd_path(folder_fd), os.O_PATH)
            return self.close_after_response(descriptor)
        flags = os.O_PATH if follow_links else os.O_PATH | os.O_NOFOLLOW
        if path.startswith("/"):
            descriptor = os.open(self._translate_proc_self(path), flags)
        else:
            descriptor = os.open(path, flags, dir_fd=self.open_path(folder_fd, ""))
        return self.close_after_response(descriptor)

    def close_after_response(self, descriptor: int) -> int:
        """Keep a descriptor of ours open until the call is answered, and return it."""
        self._descriptors_to_close.append(descriptor)
        return descriptor

    def check_still_waiting(self) -> None:
        """Raise if the caller has gone. Its id may have been reused, so what we read may be another's."""
        ioctl(self._listener, _NOTIF_ID_VALID, struct.pack("Q", self._id))

    def install_descriptor(self, descriptor: int, open_flags: int, *, replacing: int | None = None) -> int:
        """Copy a descriptor of ours into the caller, and return its number there.

        It takes the place of the caller's descriptor `replacing`, or else gets a free number.
        """
        flags = 0 if replacing is None else _FLAG_SETFD
        close_on_exec = open_flags & os.O_CLOEXEC
        command = struct.pack("QIIII", self._id, flags, descriptor, replacing or 0, close_on_exec)
        number: int = ioctl(self._listener, _NOTIF_ADDFD, bytearray(command))
        return number

    def let_through(self) -> None:
        """Answer by having the kernel run the call as usual."""
        self._respond(flags=_FLAG_CONTINUE)

    def succeed(self, result: int) -> None:
        """Answer with a result. The kernel does not run the call."""
        self._respond(result=result)

    def fail(self, error_code: int) -> None:
        """Answer with an errno. The kernel does not run the call."""
        self._respond(error_code=error_code)

    def _respond(self, *, result: int = 0, error_code: int = 0, flags: int = 0) -> None:
        try:
            response = _RESPONSE.pack(self._id, result, -error_code, flags)
            ioctl(self._listener, _NOTIF_SEND, bytearray(response))
        except OSError:  # the caller was killed or interrupted
            return
        finally:
            for descriptor in self._descriptors_to_close:
                os.close(descriptor)

    def _read_up_to(self, address: int, size: int) -> bytes:
        try:
            memory = os.open(f"/proc/{self.thread_id}/mem", os.O_RDONLY)
        except PermissionError:
            self.check_still_waiting()  # a process that is dying is closed to us too
            raise UnreadableMemoryError from None
        try:
            return os.pread(memory, size, address)
        except (OSError, OverflowError):
            raise os_error(errno.EFAULT) from None
        finally:
            os.close(memory)

    def _translate_proc_self(self, path: str) -> str:
        """Rewrite a path such as /proc/self/fd/3, so that it leads to the caller's entry and not to ours."""
        for prefix, subfolder in (
            ("/proc/self/", ""),
            ("/proc/thread-self/", f"task/{self.thread_id}/"),
            ("/dev/fd/", "fd/"),
        ):
            if path.startswith(prefix):
                return f"/proc/{self.process_id}/{subfolder}{path.removeprefix(prefix)}"
        return path
