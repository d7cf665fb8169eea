"""Handlers that emulate part of /dev/shm and /tmp, where private ones cannot be mounted.

Semaphores, shared memory and unnamed files are only ever opened, linked and unlinked, so the supervisor
redirects them to the command's own temporary folder. To redirect any file it would have to answer every
stat too, which would slow each command and let signals interrupt a stat. So other uses are denied, and
recorded.
"""

import errno
import os

from . import denials
from .folders import is_within
from .kernel import os_error
from .mounts import TEMP_FOLDERS
from .syscall_request import AT_FDCWD, SyscallRequest

# The calls that create a name, each with the positions of two arguments: the descriptor of the folder
# (None if the call has none), and the new path.
CREATE_CALLS: dict[str, tuple[int | None, int]] = {
    "mkdir": (None, 0),
    "mknod": (None, 0),
    "mkdirat": (0, 1),
    "mknodat": (0, 1),
    "link": (None, 1),
    "rename": (None, 1),
    "symlink": (None, 1),
    "linkat": (2, 3),
    "renameat": (2, 3),
    "renameat2": (2, 3),
    "symlinkat": (1, 2),
}
UNLINK_CALLS = ("unlink", "unlinkat")
_HARD_LINK_CALLS = ("link", "linkat")
_SHARED_MEMORY_FOLDER = "/dev/shm"
_PERMISSION_BITS = 0o777
# Every Java program tries to leave counters there for a profiler, and does as well without.
_JAVA_COUNTERS_PREFIX = "/tmp/hsperfdata_"


class TempFolderEmulator:
    """Redirects semaphores, shared memory and unnamed files to a command's own temporary folder."""

    def __init__(self, temp_folder: str, granted_paths: list[str], denial_log: denials.DenialLog) -> None:
        """`granted_paths` are all those that the command may read, write or list."""
        self._temp_fd = os.open(temp_folder, os.O_PATH)
        self._granted_paths = granted_paths
        self._denial_log = denial_log

    def open(self, request: SyscallRequest, path: str, *, flags: int, mode: int) -> int | None:
        """Answer an open of a path under /tmp or /dev/shm."""
        wants_unnamed_file = flags & os.O_TMPFILE == os.O_TMPFILE
        if path in TEMP_FOLDERS and wants_unnamed_file:
            return self._open_redirected(request, ".", flags=flags, mode=mode)
        name = self._shared_memory_name(path)
        # The C library's shm_open follows no link, and its sem_open uses this prefix.
        if name and (flags & os.O_NOFOLLOW or name.startswith("sem.") or self._exists_in_temp(name)):
            return self._open_redirected(request, name, flags=flags, mode=mode)
        if flags & os.O_CREAT:
            self._deny_if_emulated(path)
        return None

    def create(self, request: SyscallRequest) -> int | None:
        """Answer one of `CREATE_CALLS`. Only a hard link within /dev/shm is redirected."""
        path = _read_new_path(request)
        if request.syscall in _HARD_LINK_CALLS and self._link_redirected(request, path):
            return 0
        self._deny_if_emulated(path)
        return None

    def unlink(self, request: SyscallRequest) -> int | None:
        """Answer one of `UNLINK_CALLS`."""
        name = self._shared_memory_name(_read_first_path(request))
        if not name:
            return None
        request.check_still_waiting()
        os.unlink(name, dir_fd=self._temp_fd)
        return 0

    def _link_redirected(self, request: SyscallRequest, new_path: str) -> bool:
        """Make the hard link in the temporary folder if both names are in /dev/shm. Return whether it was."""
        new_name = self._shared_memory_name(new_path)
        if not new_name:
            return False
        old_name = self._shared_memory_name(_read_first_path(request))
        if not old_name:
            return False
        request.check_still_waiting()
        os.link(old_name, new_name, src_dir_fd=self._temp_fd, dst_dir_fd=self._temp_fd, follow_symlinks=False)
        return True

    def _open_redirected(self, request: SyscallRequest, name: str, *, flags: int, mode: int) -> int:
        request.check_still_waiting()
        # The command may have left a link or a pipe under that name.
        safe_flags = flags | os.O_NOFOLLOW | os.O_NONBLOCK
        descriptor = os.open(name, safe_flags, mode & _PERMISSION_BITS, dir_fd=self._temp_fd)
        request.close_after_response(descriptor)
        os.set_blocking(descriptor, not flags & os.O_NONBLOCK)
        return request.install_descriptor(descriptor, flags)

    def _deny_if_emulated(self, path: str) -> None:
        if self._is_emulated(path) and not path.startswith(_JAVA_COUNTERS_PREFIX):
            self._denial_log.record(denials.TEMP_FOLDER, path)
            raise os_error(errno.EACCES)

    def _is_emulated(self, path: str) -> bool:
        """Whether a path is in /tmp or /dev/shm, under an entry that no granted path overlaps."""
        for folder in TEMP_FOLDERS:
            if path.startswith(folder + "/"):
                entry = os.path.join(folder, path.removeprefix(folder).split("/")[1])
                return not any(
                    is_within(granted, entry) or is_within(entry, granted) for granted in self._granted_paths
                )
        return False

    def _shared_memory_name(self, path: str) -> str | None:
        """The file's name, if `path` is an emulated one directly in /dev/shm."""
        folder, _, name = path.rpartition("/")
        if folder == _SHARED_MEMORY_FOLDER and self._is_emulated(path):
            return name
        return None

    def _exists_in_temp(self, name: str) -> bool:
        return os.access(name, os.F_OK, dir_fd=self._temp_fd, follow_symlinks=False)


def _read_new_path(request: SyscallRequest) -> str:
    """The path that one of `CREATE_CALLS` would create."""
    folder_position, path_position = CREATE_CALLS[request.syscall]
    folder_fd = AT_FDCWD if folder_position is None else request.arguments[folder_position]
    return request.read_absolute_path(folder_fd, request.arguments[path_position])


def _read_first_path(request: SyscallRequest) -> str:
    """The existing path that a link or unlink call names."""
    if request.syscall.endswith("at"):
        return request.read_absolute_path(request.arguments[0], request.arguments[1])
    return request.read_absolute_path(AT_FDCWD, request.arguments[0])
