"""Finding the files that another tool's settings refer to."""

import os
from pathlib import Path

from harness.errors import ConfigError

_BACKUP_SUFFIXES = (".bak", ".orig", ".old", ".pyc", ".swp", ".tmp", "~")


def find_initial_program(folder: Path, *, stem: str, preferred_suffix: str) -> str:
    """Return the name of the one file `stem`.*. Among several, choose the suffix that the tool would."""
    names = sorted(
        path.name
        for path in folder.glob(f"{stem}.*")
        if path.stem == stem and path.is_file() and not path.name.endswith(_BACKUP_SUFFIXES)
    )
    if stem + preferred_suffix in names:
        return stem + preferred_suffix
    if len(names) != 1:
        raise ConfigError(
            f"{folder}: there must be one {stem}.*, and there are {len(names)}: {', '.join(names)}"
        )
    return names[0]


def path_in_task(folder: Path, configured: str) -> str | None:
    """Make a config's path relative to the task's folder. Return None unless it exists inside the task.

    The tools are often started from a folder above the task, so each of those is tried as the base too.
    """
    if "\0" in configured:
        return None
    for base in (folder, *folder.parents):
        path = Path(os.path.normpath(base / configured))
        if folder in path.parents and os.path.exists(path):
            return path.relative_to(folder).as_posix()
    return None
