"""EVOLVE-BLOCK markers: in a file that has them, only what stands between them may change."""

from harness.ledger.repository import File

_START, _END = "EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END"


def has_blocks(file: File) -> bool:
    return _START.encode() in file.content


def open_lines(text: str) -> list[bool]:
    """For each line, whether it may change."""
    inside, found = _START not in text, []
    for line in text.split("\n"):
        starts, ends = _START in line, _END in line
        found.append(inside and not (starts or ends))
        inside = (inside or starts) and not ends
    return found


def fixed_part(file: File) -> list[str]:
    text = (file.text or "").rstrip()
    return [line.rstrip() for line, free in zip(text.split("\n"), open_lines(text), strict=True) if not free]
