"""What stands in for /dev/shm and /tmp where no private ones can be mounted.

Semaphores, shared memory and nameless files are only ever opened, linked and unlinked, so the warden keeps
them in the job's own folder. To do so for any file it would have to answer every stat too, which would slow
each job and let signals interrupt a stat. So other uses are refused, and noted.
"""

import errno
import os

from .folders import is_within
from .kernel import refusal
from .mounts import TEMPORARY
from .notes import Notes
from .request import CURRENT_FOLDER, Request

# The positions of the folder and the path of the name that each call makes.
MAKING_CALLS: dict[str, tuple[int | None, int]] = {
    **dict.fromkeys(["mkdir", "mknod"], (None, 0)),
    **dict.fromkeys(["mkdirat", "mknodat"], (0, 1)),
    **dict.fromkeys(["link", "rename", "symlink"], (None, 1)),
    **dict.fromkeys(["linkat", "renameat", "renameat2"], (2, 3)),
    "symlinkat": (1, 2),
}
UNLINK_CALLS = ("unlink", "unlinkat")
_SHARED_MEMORY = "/dev/shm"
_DISPENSABLE = "/tmp/hsperfdata_"  # every Java program tries to leave counters there for a profiler


class Temporary:
    def __init__(self, own: str, granted: list[str], notes: Notes) -> None:
        self._own = os.open(own, os.O_PATH)
        self._granted = granted
        self._notes = notes

    def open(self, request: Request, path: str, flags: int, mode: int) -> int | None:
        if path in TEMPORARY and flags & os.O_TMPFILE == os.O_TMPFILE:
            return self._open_own(request, ".", flags, mode)
        name = self._shared_name(path)
        # The C library's shm_open follows no link, and its sem_open has this prefix.
        if name and (flags & os.O_NOFOLLOW or name.startswith("sem.") or self._has(name)):
            return self._open_own(request, name, flags, mode)
        if flags & os.O_CREAT:
            self._refuse_if_new(path)
        return None

    def make(self, request: Request) -> int | None:
        folder, address = MAKING_CALLS[request.call]
        arguments = request.arguments
        path = request.full_path(CURRENT_FOLDER if folder is None else arguments[folder], arguments[address])
        new = self._shared_name(path) if request.call in ("link", "linkat") else None
        if new and (old := self._shared_name(_first_path(request))):
            request.confirm()
            os.link(old, new, src_dir_fd=self._own, dst_dir_fd=self._own, follow_symlinks=False)
            return 0
        self._refuse_if_new(path)
        return None

    def unlink(self, request: Request) -> int | None:
        if not (name := self._shared_name(_first_path(request))):
            return None
        request.confirm()
        os.unlink(name, dir_fd=self._own)
        return 0

    def _refuse_if_new(self, path: str) -> None:
        if self._is_new(path) and not path.startswith(_DISPENSABLE):
            self._notes.add("temporary", path)
            raise refusal(errno.EACCES)

    def _is_new(self, path: str) -> bool:
        """Whether it is in /tmp or /dev/shm, and not beside what the job was given there."""
        for folder in TEMPORARY:
            if path.startswith(folder + "/"):
                top = os.path.join(folder, path.removeprefix(folder).split("/")[1])
                return not any(is_within(given, top) or is_within(top, given) for given in self._granted)
        return False

    def _shared_name(self, path: str) -> str | None:
        folder, _, name = path.rpartition("/")
        return name if folder == _SHARED_MEMORY and self._is_new(path) else None

    def _has(self, name: str) -> bool:
        return os.access(name, os.F_OK, dir_fd=self._own, follow_symlinks=False)

    def _open_own(self, request: Request, name: str, flags: int, mode: int) -> int:
        request.confirm()
        # The job may have left a link or a pipe under that name.
        safely = flags | os.O_NOFOLLOW | os.O_NONBLOCK
        descriptor = request.hold(os.open(name, safely, mode & 0o777, dir_fd=self._own))
        os.set_blocking(descriptor, not flags & os.O_NONBLOCK)
        return request.give(descriptor, flags)


def _first_path(request: Request) -> str:
    if request.call.endswith("at"):
        return request.full_path(*request.arguments[:2])
    return request.full_path(CURRENT_FOLDER, request.arguments[0])
