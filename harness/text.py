"""Making other people's text safe and short enough to show."""

import hashlib
import re
import sys


def clean_text(text: str | bytes) -> str:
    """Make text that can be stored and sent. Call it once, where text enters from outside.

    Bytes are read as UTF-8. An invalid byte becomes U+FFFD, and half of a surrogate pair becomes "?".
    """
    if isinstance(text, bytes):
        return text.decode(errors="replace")
    return text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot drive a terminal. Line breaks stay."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    print(f"harness: {printable(message)}", file=sys.stderr)


def one_line(text: str, limit: int = 300) -> str:
    return printable(clip(" ".join(text.split()), limit))


def both_ends(text: str, limit: int) -> str:
    """One line that keeps the end too, which is where a traceback names its error."""
    line = " ".join(text.split())
    return printable(line if len(line) <= limit else f"{line[: limit // 2]}…{line[-limit // 2 + 1 :]}")


def without_controls(text: str) -> str:
    """For text that may be saved as well as shown: only what could drive a terminal is spelt out."""
    return re.sub(r"\r(?!\n)|[\0-\b\v\f\x0e-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def format_score(score: float) -> str:
    """Exact, so that a small gain never reads as none."""
    return repr(float(score)).removesuffix(".0")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
