"""Matching the path patterns that a user writes, and comparing paths with each other."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from wcmatch import glob

_GLOB_FLAGS = glob.GLOBSTAR | glob.DOTGLOB


def matches(path: str, pattern: str) -> bool:
    """Whether `pattern` names this file, or a folder that holds it, either literally or as a glob."""
    if pattern in (".", path) or path.startswith(f"{pattern}/"):
        return True
    matcher = _compile(pattern)
    return matcher is not None and matcher.match(path)


@lru_cache(maxsize=1024)
def _compile(pattern: str) -> "glob.WcMatcher[str] | None":
    """Compile a glob once, since it is tried on every file of a tree. None for a plain path."""
    if not glob.is_magic(pattern, flags=_GLOB_FLAGS):
        return None
    return glob.compile([pattern, f"{pattern}/**"], flags=_GLOB_FLAGS)


def outermost(paths: Collection[Path]) -> list[Path]:
    """The paths that lie inside none of the others, each once and in order."""
    all_paths = set(paths)
    return [path for path in dict.fromkeys(paths) if all_paths.isdisjoint(path.parents)]
