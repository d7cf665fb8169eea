"""One HTTP exchange with a provider, and reading values out of it."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

import httpx

from harness.text import one_line

Document = dict[str, Any]

MAX_NESTING = 200
_TOO_DEEP = object()
_MAX_TOKENS = 10**9


@dataclass
class Exchange:
    """Filled in as it happens, so that it still tells how far a broken exchange got."""

    url: httpx.URL | None = None
    sent: bool = False
    status: int | None = None
    headers: httpx.Headers = field(default_factory=httpx.Headers)
    body: bytes = b""

    @cached_property
    def _parsed(self) -> Any:
        return parse_json(self.body)

    @property
    def document(self) -> Document:
        """The body as a JSON object, or an empty one."""
        return self._parsed if isinstance(self._parsed, dict) else {}

    @property
    def too_deep(self) -> bool:
        return self._parsed is _TOO_DEEP

    @cached_property
    def events(self) -> list[Document]:
        """The objects of a stream: server-sent events, or one JSON array."""
        if not isinstance(found := self._parsed, list):
            found = [event_in(line) for line in self.body.splitlines()]
        return [event for event in found if isinstance(event, dict)]

    @property
    def refused(self) -> bool:
        return self.status is not None and not httpx.codes.is_success(self.status)

    @property
    def retry_after(self) -> float:
        header = self.headers.get("retry-after", "")
        for seconds in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
            with suppress(ValueError):
                return max(0.0, float(seconds(header)))
        return 0


def parse_json(text: bytes, fractions: type[Decimal | float] = Decimal) -> Any:
    """What is not JSON, or is nested too deep, gives no object and no list."""
    try:
        parsed = json.loads(text, parse_float=fractions)
    except RecursionError:
        return _TOO_DEEP
    except (ValueError, ArithmeticError):
        return None
    may_be_deep = text.count(b"[") + text.count(b"{") > MAX_NESTING
    return _TOO_DEEP if may_be_deep and _depth(parsed) > MAX_NESTING else parsed


def _depth(value: object) -> int:
    depth = 0
    level = list[Any]([value])
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [item for node in level for item in (node.values() if isinstance(node, dict) else node)]
    return depth


def event_in(line: bytes) -> Any:
    return parse_json(line.removeprefix(b"data:")) if line.startswith(b"data:") else None


def dig(document: object, *path: str | int) -> Any:
    """The value at `path`, or None where the document has another shape."""
    for key in path:
        if isinstance(document, dict):
            document = document.get(key)
        elif isinstance(document, list) and isinstance(key, int) and key < len(document):
            document = document[key]
        else:
            return None
    return document


def objects_at(document: object, *path: str | int) -> list[Document]:
    found = dig(document, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def count_at(document: object, *path: str | int) -> int | None:
    count = dig(document, *path)
    return count if type(count) is int and 0 <= count <= _MAX_TOKENS else None


def text_at(document: object, *path: str | int) -> str:
    return text if isinstance(text := dig(document, *path), str) else ""


def name_at(document: object, *path: str | int) -> str | None:
    return one_line(text_at(document, *path)) or None
