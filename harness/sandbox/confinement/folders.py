"""Telling whether a file is in the folders that a job may write."""

import os
import stat

from .request import field_in


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def link_to(descriptor: int) -> str:
    """A path that leads to this very file, whatever has been renamed since."""
    return f"/proc/self/fd/{descriptor}"


def _mount_of(descriptor: int) -> str:
    return field_in(f"/proc/self/fdinfo/{descriptor}", "mnt_id")


class Folders:
    def __init__(self, paths: list[str]) -> None:
        self._roots = [os.open(path, os.O_PATH) for path in paths]
        self._wholly_inside: set[tuple[int, int]] = set()

    @property
    def links(self) -> list[str]:
        """Paths to them that the job cannot turn elsewhere."""
        return [link_to(root) for root in self._roots]

    def contain(self, descriptor: int) -> bool:
        # On another mount, the same path can be another file.
        path = os.readlink(link_to(descriptor))
        mount = _mount_of(descriptor)
        return any(
            is_within(path, os.readlink(link_to(root))) and _mount_of(root) == mount for root in self._roots
        )

    def contain_every_name(self, descriptor: int) -> bool:
        """Landlock lets no hard link be made to a file outside, but the user may have left one."""
        if not self.contain(descriptor):
            return False
        status = os.fstat(descriptor)
        if status.st_nlink < 2 or stat.S_ISDIR(status.st_mode):
            return True
        if (status.st_dev, status.st_ino) not in self._wholly_inside:
            self._count_names()
        return (status.st_dev, status.st_ino) in self._wholly_inside

    def _count_names(self) -> None:
        names: dict[tuple[int, int], set[tuple[int, str]]] = {}
        for root in self._roots:
            for _, _, files, folder in os.fwalk(".", dir_fd=root):
                for name in files:
                    try:
                        status = os.lstat(name, dir_fd=folder)
                    except OSError:  # the job is still at work
                        continue
                    if status.st_nlink > 1:
                        found = names.setdefault((status.st_dev, status.st_ino), set())
                        found.add((os.fstat(folder).st_ino, name))
                        if len(found) >= status.st_nlink:
                            self._wholly_inside.add((status.st_dev, status.st_ino))
