"""Rows as CSV."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from io import StringIO

from harness.text import printable


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    writer = csv.DictWriter(text := StringIO(), columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _as_text(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)
