"""What is in a folder of the user's, and what has changed there."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_INSTALLED = ("node_modules", "site-packages", "__pycache__")
_RUN_BY_GIT = ("config", "hooks")


def paths_in(folder: Path) -> Iterator[Path]:
    """Without installed packages, and of a repository's history only what can make git run a command."""
    for parent, folders, files in os.walk(folder):
        if os.path.basename(parent) == ".git":
            folders[:], files = ([n for n in names if n in _RUN_BY_GIT] for names in (folders, files))
        folders[:] = [name for name in folders if name not in _INSTALLED]
        yield from (Path(parent, name) for name in (*folders, *files))


class FolderState:
    def __init__(self, folder: Path, private: Path) -> None:
        """`private` is ours, and changes all the time."""
        self._folder = folder
        self._private = private
        self._before = self._stamps()

    def changed(self) -> list[str]:
        """Files made, changed or deleted since it began."""
        return sorted({name for name, _ in self._before.items() ^ self._stamps().items()})

    def _stamps(self) -> dict[str, tuple[int, int]]:
        stamps = {}
        for path in paths_in(self._folder):
            with suppress(OSError):
                if not path.is_relative_to(self._private) and (path.is_symlink() or not path.is_dir()):
                    status = path.lstat()
                    stamps[str(path.relative_to(self._folder))] = (status.st_ctime_ns, status.st_size)
        return stamps
