"""A system-call filter for what Landlock leaves open. It refuses a call, or puts it to the warden."""

import ctypes
import errno
import os
import struct

from . import landlock
from .kernel import checked, libc, system_calls

_UNIX = 1
_INET = 2
_INET6 = 10
_STREAM = 1
_DENIED = ("io_uring_setup", "shmat", "shmctl", "semctl", "msgctl", "add_key", "request_key", "keyctl")
# Programs fall back on older calls, which the warden can judge.
_TOO_NEW = ("openat2", "setxattrat", "removexattrat", "file_setattr", "mount_setattr")
_CHOWN = ("chown", "fchown", "lchown", "fchownat")
_OPEN_FLAGS = {"open": 1, "openat": 2}  # the position of that argument
# The families of ioctl by which file systems set flags, versions, encryption and the like, even through a
# descriptor that was opened for reading.
_FILE_SYSTEM_IOCTLS = (*b"fvXrno", 0x15, 0x94, 0x97, 0xBC, 0xCF, 0xF5)
# FICLONE, FICLONERANGE, FS_IOC_FIEMAP, FS_IOC_GETFLAGS, FS_IOC_GETVERSION, FS_IOC_FSGETXATTR
_HARMLESS_IOCTLS = (0x40049409, 0x4020940D, 0xC020660B, 0x80086601, 0x80087601, 0x801C581F)
_SET_DUMPABLE = 4

_LOAD = 0x20
_AND = 0x54
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_RETURN = 0x06
_ALLOW = 0x7FFF0000
_ASK = 0x7FC00000
_KILL = 0x80000000
_PRETEND = 0x00050000
_DENY, _MISSING, _UNSUPPORTED = (_PRETEND | n for n in (errno.EPERM, errno.ENOSYS, errno.EOPNOTSUPP))
_ALL = 0xFFFFFFFF
_X32_CALLS = 0x40000000
_SET_FILTER = 1
_NEW_LISTENER = 8
_NO_SIGNALS_ONCE_HEARD = 32


def _op(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _always(verdict: int) -> list[bytes]:
    return [_op(_RETURN, verdict)]


def _when(position: int, mask: int, value: int, then: list[bytes]) -> list[bytes]:
    """Goes on to whatever follows if the argument is not this value."""
    return [_op(_LOAD, 16 + 8 * position), _op(_AND, mask), _op(_IF_EQUAL, value, 0, len(then)), *then]


def _by_argument(position: int, mask: int, value: int, if_equal: int, otherwise: int) -> list[bytes]:
    return _when(position, mask, value, _always(if_equal)) + _always(otherwise)


def _sockets(network: int | str) -> list[bytes]:
    """Through a Unix socket a local service could be asked to act for it, unless the warden connects it."""
    if network == "open":
        return _by_argument(0, _ALL & ~(_INET ^ _INET6), _INET, _ALLOW, _DENY)
    family = _UNIX if network == "none" else _INET
    return _when(0, _ALL, family, _by_argument(1, 0xF, _STREAM, _ALLOW, _DENY)) + _always(_DENY)


def _opens(flags: int, verdict: int) -> list[bytes]:
    # Before its third version, Landlock lets a read-only open truncate.
    truncates = _when(flags, os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC, _always(_DENY))
    lists = _when(flags, os.O_DIRECTORY | os.O_ACCMODE, os.O_DIRECTORY, _always(_ALLOW))
    return truncates + lists + _by_argument(flags, os.O_PATH, os.O_PATH, _ALLOW, verdict)


def _ioctls() -> list[bytes]:
    program: list[bytes] = []
    for request in _HARMLESS_IOCTLS:
        program += _when(1, _ALL, request, _always(_ALLOW))
    for family in _FILE_SYSTEM_IOCTLS:
        program += _when(1, 0xFF00, family << 8, _always(_UNSUPPORTED))
    return program + _always(_ALLOW)


def _rules(network: int | str, asked: list[str]) -> dict[str, list[bytes]]:
    version = landlock.version()
    return {
        # Root's tools give up if chown fails. The other two are asked, wherever the warden can follow.
        **dict.fromkeys([*_CHOWN, "setsid", "setpgid"], _always(_PRETEND)),
        **dict.fromkeys(_DENIED, _always(_DENY)),
        **dict.fromkeys(_TOO_NEW, _always(_MISSING)),
        **dict.fromkeys(asked, _always(_ASK)),
        **{call: _opens(at, _ASK if call in asked else _ALLOW) for call, at in _OPEN_FLAGS.items()},
        "truncate": _always(_ALLOW if version >= landlock.HOLDS_TRUNCATION else _DENY),
        "pidfd_send_signal": _always(_ALLOW if version >= landlock.HOLDS_SIGNALS else _MISSING),
        "ioctl": _ioctls(),
        "socket": _sockets(network),
        "socketpair": _by_argument(1, 2, 2, _DENY, _ALLOW),  # a datagram socket can be aimed anywhere
        "prlimit": _by_argument(0, _ALL, 0, _ALLOW, _DENY),  # its own limits only
        "prctl": _by_argument(0, _ALL, _SET_DUMPABLE, _PRETEND, _ALLOW),  # the warden must read its paths
        "seccomp": _by_argument(1, _NEW_LISTENER, _NEW_LISTENER, _DENY, _ALLOW),  # or it could answer itself
    }


def restrict(network: int | str, asked: list[str]) -> int:
    """Gives the descriptor on which the `asked` calls wait for an answer."""
    architecture, numbers = system_calls()
    program = [_op(_LOAD, 4), _op(_IF_EQUAL, architecture, 1, 0), *_always(_KILL)]
    program += [_op(_LOAD, 0), _op(_IF_AT_LEAST, _X32_CALLS, 0, 1), *_always(_KILL)]
    for call, verdict in _rules(network, asked).items():
        if call in numbers:
            program += [_op(_IF_EQUAL, numbers[call], 0, len(verdict)), *verdict]
    program += _always(_ALLOW)
    code = ctypes.create_string_buffer(b"".join(program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    listener = libc.syscall(numbers["seccomp"], _SET_FILTER, _NEW_LISTENER | _NO_SIGNALS_ONCE_HEARD, header)
    if listener < 0:  # before Linux 5.19
        listener = libc.syscall(numbers["seccomp"], _SET_FILTER, _NEW_LISTENER, header)
    return checked(listener, "seccomp")
