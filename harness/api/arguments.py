"""Checks on the API's arguments, for slips that would otherwise fail far away or not at all."""

import os
from collections.abc import Sequence

from harness.errors import ConfigError


def checked_id(given: str | None, field: str) -> str | None:
    """Check the type, since the user's program may have no type checker and pass the `Run` itself."""
    if given is not None and not isinstance(given, str):
        raise ConfigError(f"an id is needed, and not {type(given).__name__}: pass a run's {field}")
    return given


def paths_as_text(paths: Sequence[str | os.PathLike[str]]) -> object:
    """Write a list's paths as strings. Anything else is left for the task's own validation to name."""
    if not isinstance(paths, list | tuple):
        return paths
    return [os.fspath(path) if isinstance(path, os.PathLike) else path for path in paths]
