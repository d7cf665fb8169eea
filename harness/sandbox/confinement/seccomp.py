"""The seccomp filter, which covers the system calls that Landlock does not control.

A filter is a small program in BPF, the kernel's bytecode. It sees a call's number and numeric arguments,
but no memory, so no paths. It returns a verdict: allow the call, fail it, or pass it to the supervisor.
"""

import ctypes
import errno
import os
import struct

from . import landlock
from .kernel import check_result, libc, seccomp_architecture, syscall_numbers

_Program = list[bytes]
"""BPF instructions, in order."""

_DENIED_CALLS = ("io_uring_setup", "shmat", "shmctl", "semctl", "msgctl", "add_key", "request_key", "keyctl")
# Programs that find these missing fall back on older calls, which the supervisor can check.
_TOO_NEW_CALLS = ("openat2", "setxattrat", "removexattrat", "file_setattr", "mount_setattr")
_CHOWN_CALLS = ("chown", "fchown", "lchown", "fchownat")
_OPEN_FLAGS_POSITION = {"open": 1, "openat": 2}

# The families of ioctl (requests specific to a driver) by which file systems set flags, versions,
# encryption and the like, even through a descriptor that was opened for reading.
_FILE_SYSTEM_IOCTL_FAMILIES = (*b"fvXrno", 0x15, 0x94, 0x97, 0xBC, 0xCF, 0xF5)
_IOCTL_FAMILY_SHIFT = 8
_IOCTL_FAMILY_MASK = 0xFF00
# FICLONE, FICLONERANGE, FS_IOC_FIEMAP, FS_IOC_GETFLAGS, FS_IOC_GETVERSION, FS_IOC_FSGETXATTR
_HARMLESS_IOCTLS = (0x40049409, 0x4020940D, 0xC020660B, 0x80086601, 0x80087601, 0x801C581F)

_AF_UNIX = 1
_AF_INET = 2
_AF_INET6 = 10
_SOCK_STREAM = 1
_SOCK_DGRAM = 2
_SOCK_TYPE_MASK = 0xF
_PR_SET_DUMPABLE = 4  # by which a process closes its memory to others
_THIS_PROCESS = 0
_ALL_BITS = 0xFFFFFFFF
_FIRST_X32_CALL = 0x40000000  # from here on, x86-64 has the same calls under other numbers

# Instructions.
_LOAD = 0x20
_AND = 0x54
_JUMP_IF_EQUAL = 0x15
_JUMP_IF_AT_LEAST = 0x35
_RETURN = 0x06

# Where `_LOAD` finds each fact about a call.
_NUMBER_OFFSET = 0
_ARCHITECTURE_OFFSET = 4
_ARGUMENTS_OFFSET = 16
_ARGUMENT_BYTES = 8

# Verdicts.
_ALLOW = 0x7FFF0000
_ASK_SUPERVISOR = 0x7FC00000
_KILL = 0x80000000
_RETURN_ERRNO = 0x00050000  # skip the call, and give the errno that is in the low bits
_FAKE_SUCCESS = _RETURN_ERRNO
_DENY = _RETURN_ERRNO | errno.EPERM
_NO_SUCH_CALL = _RETURN_ERRNO | errno.ENOSYS
_UNSUPPORTED = _RETURN_ERRNO | errno.EOPNOTSUPP

_SET_MODE_FILTER = 1
_FLAG_NEW_LISTENER = 8
_FLAG_WAIT_KILLABLE_RECV = 32  # only a fatal signal interrupts a call that the supervisor has received


def install_filter(network: int | str, supervised_calls: list[str]) -> int:
    """Put this thread under the filter, and return the listener on which `supervised_calls` arrive.

    `network` is "none", "open" or the one TCP port.
    """
    numbers = syscall_numbers()
    program = _build_program(numbers, _rules(network, supervised_calls))
    code = ctypes.create_string_buffer(b"".join(program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    flags = _FLAG_NEW_LISTENER | _FLAG_WAIT_KILLABLE_RECV
    listener = libc.syscall(numbers["seccomp"], _SET_MODE_FILTER, flags, header)
    if listener < 0:  # before Linux 5.19
        listener = libc.syscall(numbers["seccomp"], _SET_MODE_FILTER, _FLAG_NEW_LISTENER, header)
    return check_result(listener, "seccomp")


def _build_program(numbers: dict[str, int], rules: dict[str, _Program]) -> _Program:
    """Join the rules into one filter. A call that has no rule is allowed."""
    # A call that is numbered in another way would get past the rules.
    program = [
        _instruction(_LOAD, _ARCHITECTURE_OFFSET),
        _instruction(_JUMP_IF_EQUAL, seccomp_architecture(), skip_if_true=1),
        *_always(_KILL),
        _instruction(_LOAD, _NUMBER_OFFSET),
        _instruction(_JUMP_IF_AT_LEAST, _FIRST_X32_CALL, skip_if_false=1),
        *_always(_KILL),
    ]
    for syscall, rule in rules.items():
        if syscall in numbers:
            program.append(_instruction(_JUMP_IF_EQUAL, numbers[syscall], skip_if_false=len(rule)))
            program += rule
    return program + _always(_ALLOW)


def _rules(network: int | str, supervised_calls: list[str]) -> dict[str, _Program]:
    """The rule for each system call, by name. A later entry replaces an earlier one."""
    version = landlock.version()
    open_rules = {
        syscall: _open_rule(position, _ASK_SUPERVISOR if syscall in supervised_calls else _ALLOW)
        for syscall, position in _OPEN_FLAGS_POSITION.items()
    }
    return {
        # Root's tools give up if chown fails.
        **dict.fromkeys(_CHOWN_CALLS, _always(_FAKE_SUCCESS)),
        # These two are supervised instead, wherever the supervisor can follow a process to a new group.
        **dict.fromkeys(["setsid", "setpgid"], _always(_FAKE_SUCCESS)),
        **dict.fromkeys(_DENIED_CALLS, _always(_DENY)),
        **dict.fromkeys(_TOO_NEW_CALLS, _always(_NO_SUCH_CALL)),
        **dict.fromkeys(supervised_calls, _always(_ASK_SUPERVISOR)),
        **open_rules,
        "truncate": _always(_ALLOW if version >= landlock.TRUNCATION_VERSION else _DENY),
        "pidfd_send_signal": _always(_ALLOW if version >= landlock.SIGNALS_VERSION else _NO_SUCH_CALL),
        "ioctl": _ioctl_rule(),
        "socket": _socket_rule(network),
        # A datagram socket can send to any address, even if it is one of a pair.
        "socketpair": _if_argument_has(1, _SOCK_DGRAM, then=_always(_DENY)) + _always(_ALLOW),
        # A process may set its own limits only.
        "prlimit": _if_argument_is(0, _THIS_PROCESS, then=_always(_ALLOW)) + _always(_DENY),
        # The supervisor must stay able to read paths from the caller's memory.
        "prctl": _if_argument_is(0, _PR_SET_DUMPABLE, then=_always(_FAKE_SUCCESS)) + _always(_ALLOW),
        # With a listener of its own, a command could answer its own calls.
        "seccomp": _if_argument_has(1, _FLAG_NEW_LISTENER, then=_always(_DENY)) + _always(_ALLOW),
    }


def _socket_rule(network: int | str) -> _Program:
    """Allow only the kinds of socket that `network` needs.

    Through a Unix socket, a local service could be asked to act for the command. So those are allowed only
    with no network, where the supervisor does all the connecting.
    """
    if network == "open":
        either_ip_version = _ALL_BITS & ~(_AF_INET ^ _AF_INET6)
        return _if_argument_is(0, _AF_INET, mask=either_ip_version, then=_always(_ALLOW)) + _always(_DENY)
    family = _AF_UNIX if network == "none" else _AF_INET
    allow_stream = _if_argument_is(1, _SOCK_STREAM, mask=_SOCK_TYPE_MASK, then=_always(_ALLOW))
    return _if_argument_is(0, family, then=allow_stream + _always(_DENY)) + _always(_DENY)


def _open_rule(flags_position: int, verdict: int) -> _Program:
    """Give `verdict` to an open, unless its flags alone decide the matter."""
    # Before its third version, Landlock lets a read-only open truncate.
    deny_read_only_truncation = _if_argument_is(
        flags_position, os.O_TRUNC, mask=os.O_TRUNC | os.O_ACCMODE, then=_always(_DENY)
    )
    allow_listing = _if_argument_is(
        flags_position, os.O_DIRECTORY, mask=os.O_DIRECTORY | os.O_ACCMODE, then=_always(_ALLOW)
    )
    allow_path_only = _if_argument_has(flags_position, os.O_PATH, then=_always(_ALLOW))
    return deny_read_only_truncation + allow_listing + allow_path_only + _always(verdict)


def _ioctl_rule() -> _Program:
    """Refuse the ioctl requests that could change a file which is open only for reading."""
    program: _Program = []
    for request in _HARMLESS_IOCTLS:
        program += _if_argument_is(1, request, then=_always(_ALLOW))
    for family in _FILE_SYSTEM_IOCTL_FAMILIES:
        family_bits = family << _IOCTL_FAMILY_SHIFT
        program += _if_argument_is(1, family_bits, mask=_IOCTL_FAMILY_MASK, then=_always(_UNSUPPORTED))
    return program + _always(_ALLOW)


def _if_argument_is(position: int, value: int, *, then: _Program, mask: int = _ALL_BITS) -> _Program:
    """Run `then` if the argument at `position`, under `mask`, is `value`. If not, go on to what follows."""
    return [
        _instruction(_LOAD, _ARGUMENTS_OFFSET + _ARGUMENT_BYTES * position),
        _instruction(_AND, mask),
        _instruction(_JUMP_IF_EQUAL, value, skip_if_false=len(then)),
        *then,
    ]


def _if_argument_has(position: int, bits: int, *, then: _Program) -> _Program:
    """Run `then` if the argument at `position` has all these bits set. If not, go on to what follows."""
    return _if_argument_is(position, bits, mask=bits, then=then)


def _always(verdict: int) -> _Program:
    return [_instruction(_RETURN, verdict)]


def _instruction(opcode: int, operand: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", opcode, skip_if_true, skip_if_false, operand)
