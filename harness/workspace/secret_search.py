"""Finding the secret files in a folder that is too large to read, such as a data set."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness.workspace.secret_filter import SecretFilter

_SEARCH_DEPTH = 3
_MAX_OPENED_FILES = 5000
_KERNEL_FOLDERS = ("/sys", "/proc", "/dev")  # not searched, since reading a file there may block


def secrets_among(folder: Path, names: Collection[str], secrets: SecretFilter) -> dict[str, str]:
    """The secret files among `names`, each with the reason.

    Every name is checked, and the start of the files that are nearest the top.
    """
    reasons = {}
    for number, name in enumerate(sorted(names, key=lambda name: name.count("/"))):
        is_opened = number < _MAX_OPENED_FILES or secrets.reason(name, b"")
        if is_opened and os.path.isfile(folder / name) and (reason := secrets.reason_on_disk(folder, name)):
            reasons[name] = reason
    return reasons


def secrets_under(parent: Path, name: str, secrets: SecretFilter) -> dict[str, str]:
    """The secret files in the first few levels of the folder `name`, by their path from `parent`."""
    folder = parent / name
    if any(map(folder.resolve().is_relative_to, _KERNEL_FOLDERS)):
        return {}
    paths = islice(_files_near_top(folder), _MAX_OPENED_FILES)
    return secrets_among(parent, [str(path.relative_to(parent)) for path in paths], secrets)


def _files_near_top(folder: Path) -> Iterator[Path]:
    """Yield the regular files in the first few levels of a folder, the shallowest first."""
    level = [folder]
    for _ in range(_SEARCH_DEPTH):
        next_level = []
        for parent in level:
            with suppress(OSError), os.scandir(parent) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        next_level.append(Path(entry.path))
                    elif entry.is_file(follow_symlinks=False):
                        yield Path(entry.path)
        level = next_level
