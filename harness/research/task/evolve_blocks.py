"""EVOLVE-BLOCK markers, which limit a file's edits to the lines between a START and the next END."""

import re

from harness.files import File

_MARKER = re.compile(r"(?m)^[^\w\n]*EVOLVE-BLOCK-(START|END)\b")


def has_blocks(file: File) -> bool:
    """Whether the file has any marker."""
    return b"EVOLVE-BLOCK-" in file.content and bool(_MARKER.search(file.text or ""))


def marker_error(file: File) -> str | None:
    """Return an error message if the file's markers do not come in START, END pairs."""
    markers = _MARKER.findall(file.text or "")
    pair_count = len(markers) // 2
    if markers != ["START", "END"] * pair_count:
        return "each EVOLVE-BLOCK-START needs an EVOLVE-BLOCK-END after it, each on a comment line of its own"
    return None


def editable_lines(text: str) -> list[bool]:
    """Return, for each line, whether it may be edited. In a text with no markers, every line may."""
    in_block = not _MARKER.search(text)
    editable = []
    for line in text.split("\n"):
        if marker := _MARKER.match(line):
            in_block = marker[1] == "START"
            editable.append(False)
        else:
            editable.append(in_block)
    return editable


def fixed_lines(file: File) -> list[str]:
    """Return the lines that may not be edited, without trailing white space."""
    text = (file.text or "").rstrip()
    lines = zip(text.split("\n"), editable_lines(text), strict=True)
    return [line.rstrip() for line, is_editable in lines if not is_editable]
