"""The kinds of value that an interpreted script can hold, besides plain data."""

import ast
from collections import ChainMap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

_MAX_NESTING = 50

Value: TypeAlias = Any
"""Plain data, `UNKNOWN`, or an instance of one of the classes here."""
NameScope = ChainMap[str, Value]
"""The variables in scope. The first map holds the local ones, and the last the module's."""
Keywords = dict[Any, Value]
"""A call's keyword arguments. The key `UNKNOWN` means that there may be others."""


class _Unknown:
    """The type of `UNKNOWN`. Testing its truth raises, so a result that depends on it is unknown too."""

    def __bool__(self) -> bool:
        raise ValueError("unknown")


UNKNOWN: Value = _Unknown()
"""A value that only running the script would tell."""


@dataclass(frozen=True)
class ExternalName:
    """A builtin, or a module from outside the task or one of its members, known only by its dotted name."""

    name: str


@dataclass(eq=False)
class ScriptObject:
    """An object that only holds attributes: a config, a runner, parsed arguments, or a module of the task."""

    name: str
    line: int = 0
    attributes: dict[str, Value] = field(default_factory=dict)
    has_unknown_attributes: bool = False
    """Whether the object may have other attributes too."""


@dataclass(frozen=True)
class ScriptFunction:
    """A function that the script defines, with the scope that it was defined in."""

    node: ast.FunctionDef | ast.AsyncFunctionDef
    scope: NameScope


@dataclass(frozen=True)
class OpenFile:
    """A file that the script has opened. Nothing is opened on disk until the script reads from it."""

    path: Path


def is_known(value: object, depth: int = 0) -> bool:
    """Whether a value is plain data throughout."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, (list, tuple)):
        return depth < _MAX_NESTING and all(is_known(item, depth + 1) for item in value)
    return value is None or isinstance(value, (str, int, float, Path))


def mark_unknown(container: object) -> None:
    """Mark, in place, the contents of an object, dict or list that was changed in some unknown way."""
    if isinstance(container, ScriptObject):
        container.has_unknown_attributes = True
    elif isinstance(container, dict):
        for key, item in list(container.items()):
            if isinstance(item, dict) and UNKNOWN not in item:
                item[UNKNOWN] = UNKNOWN
            container[key] = UNKNOWN
        container[UNKNOWN] = UNKNOWN
    elif isinstance(container, list):
        container[:] = [UNKNOWN]
