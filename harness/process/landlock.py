"""Confining this process to a list of paths with Linux's Landlock. The warden loads it by path."""

import ctypes
import os
import struct

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_QUERY_VERSION = _PATH_BENEATH = 1
_NET_PORT = 2
_BIND_TCP, _CONNECT_TCP = 1, 2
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


def restrict(readable: list[str], writable: list[str], listable: list[str], network: int | str) -> bool:
    """`network` is "none", "open" or the one TCP port. Gives whether this kernel also holds in signals."""
    version = _checked(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _QUERY_VERSION))
    everything = (1 << _RIGHTS_BY_VERSION[min(version, 5)]) - 1
    holds_signals = version >= 6
    holds_ports = version >= 4 and isinstance(network, int)
    ports = _BIND_TCP | _CONNECT_TCP if holds_ports else 0
    handled = struct.pack("QQQ", everything, ports, _SCOPE_SOCKETS_AND_SIGNALS if holds_signals else 0)
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    if holds_ports:
        _checked(_libc.syscall(_ADD_RULE, ruleset, _NET_PORT, struct.pack("QQ", _CONNECT_TCP, network), 0))
    reading = _EXECUTE | _READ_FILE | _READ_FOLDER
    for paths, rights in ((listable, _READ_FOLDER), (readable, reading), (writable, everything)):
        for path in paths:
            allowed = rights if os.path.isdir(path) else rights & _FOR_FILES
            rule = struct.pack("=Qi", allowed, os.open(path, os.O_PATH))
            _checked(_libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0))
    _checked(_libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked(_libc.capset(ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0)), bytes(24)))
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))
    return holds_signals
