"""Telling whether a file is inside the folders that a command may write."""

import os
import stat

from .syscall_request import read_proc_field

_FileId = tuple[int, int]
"""A device and an inode number, which identify a file whatever its names are."""


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies under it, going by the text alone."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def fd_path(descriptor: int) -> str:
    """A path that leads to the very file that we have open, whatever has been renamed since."""
    return f"/proc/self/fd/{descriptor}"


def _mount_id(descriptor: int) -> str:
    return read_proc_field(f"/proc/self/fdinfo/{descriptor}", "mnt_id")


class WritableFolders:
    """The folders that a command may write, held open so that it cannot swap them for others."""

    def __init__(self, paths: list[str]) -> None:
        self._roots = [os.open(path, os.O_PATH) for path in paths]
        self._files_with_all_links_inside: set[_FileId] = set()

    @property
    def stable_paths(self) -> list[str]:
        """Paths to the folders that the command cannot redirect."""
        return [fd_path(root) for root in self._roots]

    def contain(self, descriptor: int) -> bool:
        """Whether the path by which this file was opened is inside one of the folders."""
        path = os.readlink(fd_path(descriptor))
        mount_id = _mount_id(descriptor)
        for root in self._roots:
            # On another mount, the same path can be another file.
            if is_within(path, os.readlink(fd_path(root))) and _mount_id(root) == mount_id:
                return True
        return False

    def contain_all_links(self, descriptor: int) -> bool:
        """Whether every hard link to this file, which is every name that it has, is inside the folders.

        Landlock lets the command make no hard link to a file outside, but the user may have left one.
        """
        if not self.contain(descriptor):
            return False
        status = os.fstat(descriptor)
        if status.st_nlink < 2 or stat.S_ISDIR(status.st_mode):
            return True
        file_id = (status.st_dev, status.st_ino)
        if file_id not in self._files_with_all_links_inside:
            self._scan_hard_links()
        return file_id in self._files_with_all_links_inside

    def _scan_hard_links(self) -> None:
        """Walk the folders, and remember each file that has several hard links, all of them inside."""
        links_by_file: dict[_FileId, set[tuple[int, str]]] = {}
        for root in self._roots:
            for _, _, names, folder_fd in os.fwalk(".", dir_fd=root):
                for name in names:
                    self._count_link(folder_fd, name, links_by_file)

    def _count_link(
        self, folder_fd: int, name: str, links_by_file: dict[_FileId, set[tuple[int, str]]]
    ) -> None:
        try:
            status = os.lstat(name, dir_fd=folder_fd)
        except OSError:  # the command is still changing the folder
            return
        if status.st_nlink > 1:
            file_id = (status.st_dev, status.st_ino)
            links = links_by_file.setdefault(file_id, set())
            links.add((os.fstat(folder_fd).st_ino, name))
            if len(links) >= status.st_nlink:
                self._files_with_all_links_inside.add(file_id)
