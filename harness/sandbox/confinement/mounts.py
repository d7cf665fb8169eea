"""Giving a command a private /tmp and /dev/shm, and a read-only /dev, where this machine allows it.

Both need a mount namespace: a private copy of the table of mounts, whose changes no other process sees.
A process with no privileges can get one only inside a user namespace, which grants rights over that copy.
"""

import ctypes
import os
import struct

from .folders import fd_path, is_within
from .kernel import check_result, libc, syscall_numbers
from .syscall_request import AT_FDCWD

TEMP_FOLDERS = ("/tmp", "/dev/shm")

_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNS = 0x20000  # a new mount namespace
_MS_BIND = 0x1000
_MS_REC = 0x4000  # with the mounts inside
_AT_RECURSIVE = 0x8000
_MOUNT_ATTR_RDONLY = 1


def mount_private_temp(temp_folder: str, *, readable: list[str], writable: list[str]) -> None:
    """Mount `temp_folder` over /tmp and /dev/shm, for this process and its children.

    Any readable or writable path that those mounts cover is mounted again where it was.
    """
    if any(os.path.realpath(folder) != folder for folder in TEMP_FOLDERS):
        raise OSError("/tmp or /dev/shm is a link, so there is no telling what a mount would cover")
    working_folder = os.getcwd()
    _enter_namespaces()
    covered_fds = {path: os.open(path, os.O_PATH) for path in _under_temp_folders([*readable, *writable])}
    temp_fd = os.open(temp_folder, os.O_PATH)
    covered_writable = _under_temp_folders(writable)
    for folder in TEMP_FOLDERS:
        _bind_mount(temp_fd, folder)
    _restore_covered_paths(covered_fds, covered_writable)
    for descriptor in (temp_fd, *covered_fds.values()):
        os.close(descriptor)
    os.chdir(working_folder)


def make_dev_read_only() -> None:
    """Keep a command that runs as root from changing the modes of /dev/null and the like, which root owns.

    The devices can still be written.
    """
    try:
        check_result(libc.unshare(_CLONE_NEWNS), "unshare")
        _make_read_only("/dev", recursive=False)
    except OSError:  # this root may not mount, or the kernel is older than Linux 5.12
        return


def _enter_namespaces() -> None:
    """Enter new user and mount namespaces, keeping our user and group ids."""
    user = os.geteuid()
    group = os.getegid()
    check_result(libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS), "unshare")
    settings = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, setting in settings.items():
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(setting.encode())


def _under_temp_folders(paths: list[str]) -> set[str]:
    """Those of the paths, as given or with links resolved, that lie under /tmp or /dev/shm."""
    spellings = {*paths, *map(os.path.realpath, paths)}
    return {path for path in spellings if any(is_within(path, folder) for folder in TEMP_FOLDERS)}


def _restore_covered_paths(descriptors: dict[str, int], writable: set[str]) -> None:
    """Mount each path again from its descriptor, unless a mount around it already gives that access."""
    mounted: list[str] = []
    for path in sorted(descriptors):
        enclosing = [outer for outer in mounted if is_within(path, outer)]
        lacks_write_access = path in writable and writable.isdisjoint(enclosing)
        if enclosing and not lacks_write_access:
            continue
        _make_mount_point(path, is_folder=os.path.isdir(fd_path(descriptors[path])))
        _bind_mount(descriptors[path], path)
        mounted.append(path)
        if path not in writable:  # or Landlock would let it be written, as part of /tmp
            _make_read_only(path, recursive=True)


def _make_mount_point(path: str, *, is_folder: bool) -> None:
    if os.path.exists(path):
        return
    if is_folder:
        os.makedirs(path, exist_ok=True)
    else:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.mknod(path)


def _bind_mount(source_fd: int, path: str) -> None:
    """Make an open file or folder appear at `path` too."""
    flags = ctypes.c_ulong(_MS_BIND | _MS_REC)
    result = libc.mount(fd_path(source_fd).encode(), os.fsencode(path), None, flags, None)
    check_result(result, f"mount {path}")


def _make_read_only(path: str, *, recursive: bool) -> None:
    mount_setattr = syscall_numbers()["mount_setattr"]
    flags = _AT_RECURSIVE if recursive else 0
    attributes = struct.pack("4Q", _MOUNT_ATTR_RDONLY, 0, 0, 0)
    size = ctypes.c_size_t(len(attributes))
    result = libc.syscall(mount_setattr, AT_FDCWD, os.fsencode(path), flags, attributes, size)
    check_result(result, f"mount {path}")
