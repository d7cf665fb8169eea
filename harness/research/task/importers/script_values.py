"""The values that a script is followed with, and the few functions that are really called on them."""

import inspect
import json
import os.path
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


class _Unknown:
    """What only running the script would tell."""

    def __bool__(self) -> bool:
        raise ValueError("unknown")


UNKNOWN: Any = _Unknown()


@dataclass(frozen=True)
class Imported:
    """A module or one of its members, known by its dotted name alone."""

    name: str


@dataclass(eq=False)
class Record:
    """An object that holds what it was given: a config, a runner, or parsed arguments."""

    name: str
    line: int = 0
    values: dict[str, Any] = field(default_factory=dict)
    is_open: bool = False
    """Whether it may hold other values too."""


@dataclass(frozen=True)
class OpenFile:
    path: Path


PURE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (str, int, float, bool, list, tuple, len, min, max, sum, sorted, round, repr)},
    **{f"os.path.{name}": getattr(os.path, name) for name in ("join", "dirname", "basename", "normpath")},
    "enumerate": lambda *given: list(enumerate(*given)),
    "zip": lambda *given: list(zip(*given, strict=False)),
    "range": lambda *given: list(span) if len(span := range(*given)) < 10_000 else UNKNOWN,
    "pathlib.Path": Path,
    "textwrap.dedent": textwrap.dedent,
    "inspect.cleandoc": inspect.cleandoc,
    "json.dumps": json.dumps,
    "json.loads": json.loads,
}
PURE_METHODS: dict[type, tuple[str, ...]] = {
    str: (
        *("format", "join", "replace", "strip", "lstrip", "rstrip", "lower", "upper", "title"),
        *("split", "splitlines", "startswith", "endswith", "removeprefix", "removesuffix"),
    ),
    type(Path()): ("joinpath", "with_name", "with_suffix", "as_posix"),
}
CONTAINER_METHODS = ("get", "items", "keys", "values", "copy")
CHANGING_METHODS = ("update", "setdefault", "pop", "append", "extend", "insert")
PATH_PARTS = ("parent", "parents", "name", "stem", "suffix")


def is_known(value: object, depth: int = 0) -> bool:
    """Whether it is plain data throughout."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, (list, tuple)):
        return depth < 50 and all(is_known(part, depth + 1) for part in value)
    return value is None or isinstance(value, (str, int, float, Path))


def forget(value: object) -> None:
    """Marks a container that has been changed in some way that is not known."""
    if isinstance(value, Record):
        value.is_open = True
    elif isinstance(value, dict):
        for key, part in list(value.items()):
            if isinstance(part, dict) and UNKNOWN not in part:
                part[UNKNOWN] = UNKNOWN
            value[key] = UNKNOWN
        value[UNKNOWN] = UNKNOWN
    elif isinstance(value, list):
        value[:] = [UNKNOWN]
