"""Matching the path patterns that a user writes, and comparing paths with each other."""

from collections.abc import Collection
from pathlib import Path

from wcmatch import glob

_GLOB_FLAGS = glob.GLOBSTAR | glob.DOTGLOB


def matches(path: str, pattern: str) -> bool:
    """Whether `pattern` names this file, or a folder that holds it, either literally or as a glob."""
    if pattern in (".", path) or path.startswith(f"{pattern}/"):
        return True
    return glob.globmatch(path, [pattern, f"{pattern}/**"], flags=_GLOB_FLAGS)


def outermost(paths: Collection[Path]) -> list[Path]:
    """The paths that lie inside none of the others, each once and in order."""
    all_paths = set(paths)
    return [path for path in dict.fromkeys(paths) if all_paths.isdisjoint(path.parents)]
