"""Making other people's text safe and short enough to show."""

import hashlib


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot drive a terminal. Line breaks stay."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def one_line(text: str, limit: int = 300) -> str:
    return printable(clip(" ".join(text.split()), limit))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def format_score(score: float) -> str:
    """Exact, so that a small gain never reads as none."""
    return repr(float(score)).removesuffix(".0")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
