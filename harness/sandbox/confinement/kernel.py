"""Calling the kernel through the C library, where Python has no function for it."""

import ctypes
import os
import struct

_CAPABILITY_VERSION = 0x20080522
_NO_CAPABILITIES = bytes(24)
# For each machine: its column in the table below, and the number by which seccomp knows its architecture.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
# Each system call's number on (x86_64, aarch64). None means that the machine lacks the call.
# fmt: off
_SYSCALL_NUMBERS: dict[str, tuple[int, int | None]] = {
    "open": (2, None), "creat": (85, None), "openat": (257, 56), "openat2": (437, 437),
    "mkdir": (83, None), "mkdirat": (258, 34), "mknod": (133, None), "mknodat": (259, 33),
    "link": (86, None), "linkat": (265, 37), "symlink": (88, None), "symlinkat": (266, 36),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
    "unlink": (87, None), "unlinkat": (263, 35), "truncate": (76, 45), "ioctl": (16, 29),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "setxattrat": (463, 463),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "removexattrat": (466, 466), "file_setattr": (469, 469), "mount_setattr": (442, 442),
    "socket": (41, 198), "socketpair": (53, 199), "bind": (49, 200), "connect": (42, 203),
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195), "semget": (64, 190), "semctl": (66, 191),
    "msgget": (68, 186), "msgctl": (71, 187), "mq_open": (240, 180),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219),
    "setsid": (112, 157), "setpgid": (109, 154), "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240), "pidfd_send_signal": (424, 424),
    "prlimit": (302, 261), "prctl": (157, 167), "seccomp": (317, 277), "io_uring_setup": (425, 425),
}
# fmt: on

libc = ctypes.CDLL(None, use_errno=True)


def check_result(result: int, action: str = "") -> int:
    """Return a C function's result, or raise its errno if the result is negative."""
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{action}: {os.strerror(code)}")
    return result


def os_error(code: int) -> OSError:
    """Make the exception for an errno. A handler raises it to fail a system call with that errno."""
    return OSError(code, os.strerror(code))


def seccomp_architecture() -> int:
    """The number by which seccomp knows this machine's architecture."""
    _, architecture = _this_machine()
    return architecture


def syscall_numbers() -> dict[str, int]:
    """The number of each system call that we filter or make on this machine, by name."""
    column, _ = _this_machine()
    numbers = {}
    for name, row in _SYSCALL_NUMBERS.items():
        number = row[column]
        if number is not None:
            numbers[name] = number
    return numbers


def drop_capabilities() -> None:
    """Give up all of root's special rights, for this thread and the threads that it starts."""
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0))
    check_result(libc.capset(header, _NO_CAPABILITIES), "capset")


def _this_machine() -> tuple[int, int]:
    machine = os.uname().machine
    if machine not in _MACHINES:
        raise OSError(f"there is no system-call filter for {machine}")
    return _MACHINES[machine]
