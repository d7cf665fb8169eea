"""EVOLVE-BLOCK markers: in a file that has them, only what stands between them may change."""

import re

from harness.files import File

_MARKER = re.compile(r"(?m)^[^\w\n]*EVOLVE-BLOCK-(START|END)\b")


def has_blocks(file: File) -> bool:
    return b"EVOLVE-BLOCK-" in file.content and bool(_MARKER.search(file.text or ""))


def marker_fault(file: File) -> str | None:
    markers = _MARKER.findall(file.text or "")
    if markers != ["START", "END"] * (len(markers) // 2):
        return "each EVOLVE-BLOCK-START needs an EVOLVE-BLOCK-END after it, each on a comment line of its own"
    return None


def open_lines(text: str) -> list[bool]:
    """For each line, whether it may change."""
    inside = not _MARKER.search(text)
    found = []
    for line in text.split("\n"):
        marker = _MARKER.match(line)
        found.append(inside and not marker)
        inside = marker[1] == "START" if marker else inside
    return found


def fixed_part(file: File) -> list[str]:
    text = (file.text or "").rstrip()
    return [line.rstrip() for line, free in zip(text.split("\n"), open_lines(text), strict=True) if not free]
