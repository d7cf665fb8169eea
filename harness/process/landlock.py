"""Confining this process to a list of paths with Linux's Landlock. The warden loads it by path."""

import ctypes
import os
import struct

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_QUERY_VERSION = _PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
_CAPABILITY_VERSION = 0x20080522

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER = 1, 2, 4, 8
_TRUNCATE, _DEVICE_IOCTL = 1 << 14, 1 << 15
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _DEVICE_IOCTL
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16}
_SCOPE_SOCKETS_AND_SIGNALS = 3

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


def restrict(readable: list[str], writable: list[str]) -> bool:
    """Gives whether this kernel also stops signals to processes outside."""
    version = _checked(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _QUERY_VERSION))
    everything = (1 << _RIGHTS_BY_VERSION[min(version, 5)]) - 1
    holds_signals = version >= 6
    handled = struct.pack("QQQ", everything, 0, _SCOPE_SOCKETS_AND_SIGNALS if holds_signals else 0)
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    for paths, rights in ((readable, _EXECUTE | _READ_FILE | _READ_FOLDER), (writable, everything)):
        for path in paths:
            allowed = rights if os.path.isdir(path) else rights & _FOR_FILES
            rule = struct.pack("=Qi", allowed, os.open(path, os.O_PATH))
            _checked(_libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0))
    _checked(_libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked(_libc.capset(ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0)), bytes(24)))
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))
    return holds_signals
