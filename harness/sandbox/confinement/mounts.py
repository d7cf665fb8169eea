"""Mounts of a job's own, where this machine allows a mount namespace."""

import ctypes
import os
import struct

from .folders import is_within, link_to
from .kernel import checked, libc, system_calls
from .request import CURRENT_FOLDER

TEMPORARY = ("/tmp", "/dev/shm")
_NEW_USERS = 0x10000000
_NEW_MOUNTS = 0x20000
_BIND = 0x1000
_WITH_INNER_MOUNTS = 0x4000
_RECURSIVELY = 0x8000
_READ_ONLY = 1


def make_private(own: str, readable: list[str], writable: list[str]) -> None:
    """Puts the folder `own` at /tmp and /dev/shm. What the job was given there stays at its path."""
    if any(os.path.realpath(folder) != folder for folder in TEMPORARY):
        raise OSError("/tmp or /dev/shm is a link, so there is no telling what a mount would cover")
    here = os.getcwd()
    _enter_namespace()
    kept = {path: os.open(path, os.O_PATH) for path in _covered([*readable, *writable])}
    source = os.open(own, os.O_PATH)
    written = _covered(writable)
    for folder in TEMPORARY:
        _bind(source, folder)
    mounted: list[str] = []
    for path in sorted(kept):
        around = [outer for outer in mounted if is_within(path, outer)]
        if not around or (path in written and not any(outer in written for outer in around)):
            _make_mount_point(path, os.path.isdir(link_to(kept[path])))
            _bind(kept[path], path)
            mounted.append(path)
            if path not in written:  # or Landlock would let it be written, as part of /tmp
                _make_read_only(path, _RECURSIVELY)
    for descriptor in (source, *kept.values()):
        os.close(descriptor)
    os.chdir(here)


def guard_devices() -> None:
    """Root owns /dev/null and the like, and could change their modes. They can still be written."""
    try:
        checked(libc.unshare(_NEW_MOUNTS), "unshare")
        _make_read_only("/dev", 0)
    except OSError:  # this root may not mount, or the kernel is older than Linux 5.12
        return


def _enter_namespace() -> None:
    user = os.geteuid()
    group = os.getegid()
    checked(libc.unshare(_NEW_USERS | _NEW_MOUNTS), "unshare")
    settings = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, setting in settings.items():
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(setting.encode())


def _covered(paths: list[str]) -> set[str]:
    both_ways = {*paths, *map(os.path.realpath, paths)}
    return {path for path in both_ways if any(is_within(path, folder) for folder in TEMPORARY)}


def _make_mount_point(path: str, for_folder: bool) -> None:
    if not os.path.exists(path):
        os.makedirs(path if for_folder else os.path.dirname(path), exist_ok=True)
        if not for_folder:
            os.mknod(path)


def _bind(source: int, path: str) -> None:
    flags = ctypes.c_ulong(_BIND | _WITH_INNER_MOUNTS)
    checked(libc.mount(link_to(source).encode(), os.fsencode(path), None, flags, None), f"mount {path}")


def _make_read_only(path: str, flags: int) -> None:
    number = system_calls()[1]["mount_setattr"]
    change = struct.pack("4Q", _READ_ONLY, 0, 0, 0)
    size = ctypes.c_size_t(len(change))
    result = libc.syscall(number, CURRENT_FOLDER, os.fsencode(path), flags, change, size)
    checked(result, f"mount {path}")
