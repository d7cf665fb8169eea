"""Restricting this thread, and all that it starts, to a list of paths with Linux's Landlock.

A ruleset names the rights that Landlock is to control. Each of those is then denied, except where a rule
grants it. Newer kernels have higher versions of Landlock, which can control more.
"""

import ctypes
import os
import struct

from .kernel import check_result, drop_capabilities, libc

# The first version of Landlock that controls each of these.
TRUNCATION_VERSION = 3
_TCP_PORTS_VERSION = 4
SIGNALS_VERSION = 6

_SYS_CREATE_RULESET = 444
_SYS_ADD_RULE = 445
_SYS_RESTRICT_SELF = 446
_QUERY_VERSION = 1
_RULE_PATH_BENEATH = 1
_RULE_NET_PORT = 2
_PR_SET_NO_NEW_PRIVS = 38  # no program that we start can gain rights, as sudo does

_BIND_TCP = 1
_CONNECT_TCP = 2
_SCOPE_SOCKETS_AND_SIGNALS = 3  # no signal or abstract Unix socket reaches outside the sandbox

_EXECUTE = 1
_WRITE_FILE = 2
_READ_FILE = 4
_READ_FOLDER = 8
_TRUNCATE = 1 << 14
_DEVICE_IOCTL = 1 << 15
_READ_RIGHTS = _EXECUTE | _READ_FILE | _READ_FOLDER
# The only rights that a rule may grant on something other than a folder.
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _DEVICE_IOCTL
# How many rights over paths each version has. They are the lowest bits.
_RIGHT_COUNT_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16}


def version() -> int:
    """The version of Landlock that this kernel has. Raises OSError if it has none."""
    return _syscall(_SYS_CREATE_RULESET, None, ctypes.c_size_t(0), _QUERY_VERSION)


def restrict(*, readable: list[str], writable: list[str], listable: list[str], network: int | str) -> None:
    """Restrict this thread to these paths for good, and drop its capabilities.

    In a `listable` folder only the names can be read. `network` is "none", "open" or the one TCP port.
    """
    kernel_version = version()
    right_count = _RIGHT_COUNT_BY_VERSION[min(kernel_version, max(_RIGHT_COUNT_BY_VERSION))]
    all_rights = (1 << right_count) - 1
    restricts_ports = kernel_version >= _TCP_PORTS_VERSION and isinstance(network, int)
    port_rights = _BIND_TCP | _CONNECT_TCP if restricts_ports else 0
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if kernel_version >= SIGNALS_VERSION else 0

    controlled = struct.pack("QQQ", all_rights, port_rights, scopes)
    ruleset = _syscall(_SYS_CREATE_RULESET, controlled, ctypes.c_size_t(len(controlled)), 0)
    if restricts_ports:
        _syscall(_SYS_ADD_RULE, ruleset, _RULE_NET_PORT, struct.pack("QQ", _CONNECT_TCP, network), 0)
    _grant(ruleset, listable, _READ_FOLDER)
    _grant(ruleset, readable, _READ_RIGHTS)
    _grant(ruleset, writable, all_rights)

    check_result(libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))), "prctl")
    drop_capabilities()
    _syscall(_SYS_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _grant(ruleset: int, paths: list[str], rights: int) -> None:
    """Add rules that grant `rights` on each path and all that is under it."""
    for path in paths:
        granted = rights if os.path.isdir(path) else rights & _FILE_RIGHTS
        descriptor = os.open(path, os.O_PATH)
        _syscall(_SYS_ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", granted, descriptor), 0)
        os.close(descriptor)


def _syscall(number: int, *arguments: object) -> int:
    return check_result(libc.syscall(number, *arguments), "Landlock")
