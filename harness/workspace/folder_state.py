"""Detecting which files have changed in a folder of the user's, without reading them."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.workspace.listing import walk_paths


class _FileVersion(NamedTuple):
    ctime_ns: int
    """The kernel sets this at every change, and no program can set it back."""
    size: int


class FolderState:
    """The state of a folder's files when this was created, to compare with their state later."""

    def __init__(self, folder: Path, private: Path) -> None:
        """`private` is a folder of the harness's own. It changes all the time, so it is not compared."""
        self._folder = folder
        self._private = private
        self._initial_versions = self._read_versions()

    def changed(self) -> list[str]:
        """The relative paths of the files that have been created, changed or deleted since then."""
        differences = self._initial_versions.items() ^ self._read_versions().items()
        return sorted({name for name, _ in differences})

    def _read_versions(self) -> dict[str, _FileVersion]:
        versions = {}
        for path in walk_paths(self._folder):
            if path.is_relative_to(self._private):
                continue
            with suppress(OSError):
                if path.is_symlink() or not path.is_dir():
                    status = path.lstat()
                    name = str(path.relative_to(self._folder))
                    versions[name] = _FileVersion(status.st_ctime_ns, status.st_size)
        return versions
