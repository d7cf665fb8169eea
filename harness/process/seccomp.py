"""A system-call filter for what Landlock leaves open. The warden loads it by path."""

import ctypes
import errno
import os
import struct

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
# Each system call is its number on (x86_64, aarch64).
_Call = tuple[int, int | None]

_SOCKET, _IO_URING_SETUP = (41, 198), (425, 425)
_INET, _INET6, _STREAM = 2, 10, 1
# shmget, shmat, shmctl, semget, semctl, msgget, msgctl, mq_open, add_key, request_key, keyctl
_SHARED_STATE: list[_Call] = [
    *((29, 194), (30, 196), (31, 195), (64, 190), (66, 191), (68, 186), (71, 187), (240, 180)),
    *((248, 217), (249, 218), (250, 219)),
]
# truncate, and every way to set or remove an extended attribute
_FILE_CHANGES: list[_Call] = [
    *((76, 45), (188, 5), (189, 6), (190, 7), (197, 14), (198, 15), (199, 16)),
    *((463, 463), (466, 466), (469, 469)),
]
_CHOWN: list[_Call] = [(92, None), (93, 55), (94, None), (260, 54)]
_LEAVE_GROUP: list[_Call] = [(112, 157), (109, 154)]  # setsid, setpgid
# kill, tkill, tgkill, rt_sigqueueinfo, rt_tgsigqueueinfo, pidfd_send_signal
_SIGNALS: list[_Call] = [(62, 129), (200, 130), (234, 131), (129, 138), (297, 240), (424, 424)]
# These come with the position of the argument that matters.
_CHMOD: dict[_Call, int] = {(90, None): 1, (91, 52): 1, (268, 53): 2, (452, 452): 2}
_OPEN: dict[_Call, int] = {(2, None): 1, (257, 56): 2}
_OPENAT2, _SOCKETPAIR, _PRLIMIT = (437, 437), (53, 199), (302, 261)

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _KILL, _PRETEND = 0x7FFF0000, 0x80000000, 0x00050000
_DENY, _MISSING = _PRETEND | errno.EPERM, _PRETEND | errno.ENOSYS
_X32_CALLS = 0x40000000
_SET_SECCOMP, _FILTER_MODE = 22, 2


def _op(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _always(verdict: int) -> list[bytes]:
    return [_op(_RETURN, verdict)]


def _by_argument(position: int, mask: int, value: int, if_equal: int, otherwise: int) -> list[bytes]:
    test = [_op(_LOAD, 16 + 8 * position), _op(_AND, mask), _op(_IF_EQUAL, value, 0, 1)]
    return [*test, *_always(if_equal), *_always(otherwise)]


def _sockets(network: int | str) -> list[bytes]:
    """Never a Unix socket, through which a local service could be asked to act for it."""
    if network == "none":
        return _always(_DENY)
    if network == "open":
        return _by_argument(0, ~(_INET ^ _INET6) & 0xFFFFFFFF, _INET, _ALLOW, _DENY)
    only_inet = [_op(_LOAD, 16), _op(_IF_EQUAL, _INET, 1, 0), *_always(_DENY)]
    return [*only_inet, *_by_argument(1, 0xF, _STREAM, _ALLOW, _DENY)]


def _rules(signals_are_held: bool, network: int | str) -> dict[_Call, list[bytes]]:
    denied = [_IO_URING_SETUP, *_SHARED_STATE, *_FILE_CHANGES, *([] if signals_are_held else _SIGNALS)]
    return {
        **dict.fromkeys(denied, _always(_DENY)),
        # Ordinary tools give up if these fail. One process group is what lets the warden kill them all.
        **dict.fromkeys([*_CHOWN, *_LEAVE_GROUP], _always(_PRETEND)),
        # Linkers must mark files as executable. No mode may lock the owner out or let others in.
        **{call: _by_argument(at, 0o7777, 0o700, _ALLOW, _PRETEND) for call, at in _CHMOD.items()},
        # Before its third version, Landlock lets a read-only open truncate.
        **{call: _by_argument(at, os.O_TRUNC | 3, os.O_TRUNC, _DENY, _ALLOW) for call, at in _OPEN.items()},
        _SOCKET: _sockets(network),
        _OPENAT2: _always(_MISSING),
        _SOCKETPAIR: _by_argument(1, 2, 2, _DENY, _ALLOW),  # a datagram socket can be aimed anywhere
        _PRLIMIT: _by_argument(0, 0xFFFFFFFF, 0, _ALLOW, _DENY),  # its own limits only
    }


def restrict(signals_are_held: bool, network: int | str) -> None:
    if (machine := os.uname().machine) not in _MACHINES:
        raise OSError(f"there is no system-call filter for {machine}")
    column, architecture = _MACHINES[machine]
    program = [_op(_LOAD, 4), _op(_IF_EQUAL, architecture, 1, 0), *_always(_KILL)]
    program += [_op(_LOAD, 0), _op(_IF_AT_LEAST, _X32_CALLS, 0, 1), *_always(_KILL)]
    for call, verdict in _rules(signals_are_held, network).items():
        if (number := call[column]) is not None:
            program += [_op(_IF_EQUAL, number, 0, len(verdict)), *verdict]
    program += _always(_ALLOW)
    code = ctypes.create_string_buffer(b"".join(program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    if ctypes.CDLL(None, use_errno=True).prctl(_SET_SECCOMP, ctypes.c_ulong(_FILTER_MODE), header):
        raise OSError(f"seccomp: {os.strerror(ctypes.get_errno())}")
