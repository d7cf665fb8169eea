"""Showing the long texts of a transcript: cutting them short, and making JSON easy to read."""

import json
from collections.abc import Iterator
from contextlib import suppress
from textwrap import indent
from typing import Literal

from harness.reports.page import Block, Listing, Section
from harness.text import clean_text, clip

Length = Literal["short", "full", "folded"]
"""Whether long texts are cut, whole, or cut and then whole in a section that HTML shows closed."""

SHORT_LINES = 12
_SHORT_LINE_CHARACTERS = 1000


def text_blocks(title: str, text: str, length: Length, lines: int = SHORT_LINES) -> list[Block]:
    """List a text under a title. It is indented, so that no line of it can pass for one of ours."""
    text = text.strip("\n")
    short = _shortened(text, lines)
    if length == "folded":
        whole = Section(f"All {len(text):,} characters", [Listing("", text)], folded=True)
        return [Listing(title, text)] if short == text else [Listing(title, short), whole]
    return [Listing(title, indent(text if length == "full" else short, "    "))]


def _shortened(text: str, limit: int) -> str:
    """Keep a text's first lines and a few of its last, where a command says how it ended."""
    lines = [clip(line, _SHORT_LINE_CHARACTERS) for line in text.split("\n")]
    if len(lines) <= limit + 1:
        return "\n".join(lines)
    last = limit // 4
    mark = f"[{len(lines) - limit:,} more lines]"
    return "\n".join([*lines[: limit - last], mark, *lines[len(lines) - last :]])


def readable(text: str) -> str:
    """Spell out a text that is a JSON object, such as an envelope. Any other text is left as it is."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return json_as_text(value)
    return text


def json_as_text(value: dict[str, object]) -> str:
    return clean_text("\n".join(line for key, member in value.items() for line in _lines(f"{key}:", member)))


def _lines(label: str, value: object) -> Iterator[str]:
    """Yield a JSON value under its label, much as YAML would, but with no text escaped or quoted."""
    if isinstance(value, dict) and value:
        inner = [line for key, member in value.items() for line in _lines(f"{key}:", member)]
    elif isinstance(value, list) and value:
        inner = [line for member in value for line in _lines("-", member)]
    elif isinstance(value, str) and "\n" in value:
        inner = value.removesuffix("\n").split("\n")
    else:
        yield f"{label} {value if isinstance(value, str) else json.dumps(value)}".rstrip()
        return
    yield f"- {inner.pop(0)}" if label == "-" else label
    yield from (f"  {line}" for line in inner)
