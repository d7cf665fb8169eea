"""Confining this thread to a list of paths with Linux's Landlock."""

import ctypes
import os
import struct

from .kernel import checked, drop_capabilities, libc

HOLDS_TRUNCATION = 3
_HOLDS_PORTS = 4
HOLDS_SIGNALS = 6  # from these versions on

_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_QUERY_VERSION = _PATH_BENEATH = 1
_NET_PORT = 2
_BIND_TCP = 1
_CONNECT_TCP = 2
_NO_NEW_PRIVILEGES = 38

_EXECUTE = 1
_WRITE_FILE = 2
_READ_FILE = 4
_READ_FOLDER = 8
_TRUNCATE = 1 << 14
_DEVICE_IOCTL = 1 << 15
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _DEVICE_IOCTL
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16}
_SCOPE_SOCKETS_AND_SIGNALS = 3


def _call(number: int, *arguments: object) -> int:
    return checked(libc.syscall(number, *arguments), "Landlock")


def version() -> int:
    return _call(_CREATE_RULESET, None, ctypes.c_size_t(0), _QUERY_VERSION)


def restrict(readable: list[str], writable: list[str], listable: list[str], network: int | str) -> None:
    """`network` is "none", "open" or the one TCP port."""
    known = version()
    everything = (1 << _RIGHTS_BY_VERSION[min(known, 5)]) - 1
    holds_ports = known >= _HOLDS_PORTS and isinstance(network, int)
    ports = _BIND_TCP | _CONNECT_TCP if holds_ports else 0
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if known >= HOLDS_SIGNALS else 0
    handled = struct.pack("QQQ", everything, ports, scopes)
    ruleset = _call(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    if holds_ports:
        _call(_ADD_RULE, ruleset, _NET_PORT, struct.pack("QQ", _CONNECT_TCP, network), 0)
    reading = _EXECUTE | _READ_FILE | _READ_FOLDER
    for paths, rights in ((listable, _READ_FOLDER), (readable, reading), (writable, everything)):
        for path in paths:
            allowed = rights if os.path.isdir(path) else rights & _FOR_FILES
            descriptor = os.open(path, os.O_PATH)
            _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", allowed, descriptor), 0)
            os.close(descriptor)
    checked(libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))), "prctl")
    drop_capabilities()
    _call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
