"""Parsing other programs' JSON, and picking values out of it without trusting its shape.

These helpers are lenient: a wrong shape gives None, "" or []. That suits token counts, which must be read
even from a broken reply, and requests that only pass through. Read anything else with a pydantic model.
"""

import json
from decimal import Decimal
from typing import Any

from harness.text import one_line

Document = dict[str, Any]
"""A JSON object."""

MAX_NESTING = 200
TOO_DEEP = object()
"""What `parse_json` returns for JSON that is nested deeper than `MAX_NESTING`."""
MAX_COUNT = 10**9
"""The largest number that is taken to be a count of tokens."""


def parse_json(
    text: bytes, fractions: type[Decimal | float] = Decimal, max_nesting: int = MAX_NESTING
) -> Any:
    """Parse JSON without raising. Returns None if it is not JSON, and `TOO_DEEP` if it is nested too deep."""
    try:
        parsed = json.loads(text, parse_float=fractions)
    except RecursionError:
        return TOO_DEEP
    except (ValueError, ArithmeticError):
        return None
    may_be_deep = text.count(b"[") + text.count(b"{") > max_nesting
    if may_be_deep and _depth(parsed) > max_nesting:
        return TOO_DEEP
    return parsed


def dig(document: object, *path: str | int) -> Any:
    """Return the value at `path`, or None where the document has another shape."""
    for key in path:
        if isinstance(document, dict):
            document = document.get(key)
        elif isinstance(document, list) and isinstance(key, int) and key < len(document):
            document = document[key]
        else:
            return None
    return document


def objects_at(document: object, *path: str | int) -> list[Document]:
    """Return the objects in the list at `path`, leaving out any other items."""
    items = dig(document, *path)
    if not isinstance(items, list):
        return []
    return [item for item in items if isinstance(item, dict)]


def count_at(document: object, *path: str | int) -> int | None:
    """Return the whole number at `path`, or None if it is not a plausible count."""
    count = dig(document, *path)
    return count if type(count) is int and 0 <= count <= MAX_COUNT else None


def text_at(document: object, *path: str | int) -> str:
    """Return the string at `path`, or an empty one."""
    text = dig(document, *path)
    return text if isinstance(text, str) else ""


def name_at(document: object, *path: str | int) -> str | None:
    """Return the string at `path` as one short line that is safe to print, or None if it is empty."""
    return one_line(text_at(document, *path)) or None


def _depth(value: object) -> int:
    """Count the levels of nesting, a level at a time so that no recursion is needed."""
    depth = 0
    level = [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    return depth
