"""Making other people's text safe and short enough to show."""

import hashlib
import re
import sys
import time
from collections.abc import Collection


def clean_text(text: str | bytes) -> str:
    """Make text that can be stored and sent. Call it once, where text enters from outside.

    Bytes are read as UTF-8. An invalid byte becomes U+FFFD, and half of a surrogate pair becomes "?".
    """
    if isinstance(text, bytes):
        return text.decode(errors="replace")
    return text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot drive a terminal. Line breaks stay."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    """Print a command's message to the user on stderr."""
    print(f"harness: {printable(message)}", file=sys.stderr)


def one_line(text: str, limit: int = 300) -> str:
    """Make text into one printable line of at most `limit` characters."""
    return printable(clip(" ".join(text.split()), limit))


def both_ends(text: str, limit: int) -> str:
    """Like `one_line`, but cut in the middle, since a traceback names its error at the end."""
    line = " ".join(text.split())
    return printable(line if len(line) <= limit else f"{line[: limit // 2]}…{line[-limit // 2 + 1 :]}")


def without_controls(text: str) -> str:
    """Spell out only the characters that could drive a terminal. For text that may be saved to a file."""
    return re.sub(r"\r(?!\n)|[\0-\b\v\f\x0e-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def without_colours(text: str) -> str:
    """Remove the codes by which a program colours its output on a terminal."""
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def clip(text: str, limit: int) -> str:
    """Cut text to `limit` characters, and mark the cut with an ellipsis."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def clip_middle(text: str, limit: int) -> str:
    """Keep the first and last of `limit` characters, and say how many are left out between them."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters are left out]\n{text[-half:]}"


def digest(text: str) -> str:
    """The SHA-256 of a text, in hex."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def format_score(score: float) -> str:
    """Write a score with all its digits, so that a small gain never reads as none."""
    return repr(float(score)).removesuffix(".0")


def as_words(name: str) -> str:
    """Spell a stored name, such as a status, with spaces."""
    return name.replace("_", " ")


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 call" or "2,000 calls"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Collection[str], limit: int) -> list[str]:
    """The first `limit` names, and then a count of any others, such as "and 3 more"."""
    shown = list(names)[:limit]
    return [*shown, f"and {len(names) - limit:,} more"] if len(names) > limit else shown


def clock_time(seconds: float) -> str:
    """Write a Unix time as the local time of day, as the log's lines begin."""
    return time.strftime("%H:%M:%S", time.localtime(seconds))
