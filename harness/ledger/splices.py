"""The difference between two byte strings, found quickly when they share long stretches."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

_PROBE_BYTES = 128
_MIN_BYTES_TO_SPLIT = 8 * _PROBE_BYTES
_MAX_SPLIT_DEPTH = 5


class Splice(NamedTuple):
    """Puts `text` in the place of the old bytes from `start` to `end`."""

    start: int
    end: int
    text: bytes


def find_splices(old: bytes, new: bytes, offset: int = 0, depth: int = _MAX_SPLIT_DEPTH) -> list[Splice]:
    """Return splices, in order, that turn `old` into `new`. They need not be the smallest that would.

    What both start and end with is left out. The rest is split at some text that both have, and each side is
    compared in the same way, so a field that changes ahead of a conversation costs only its own length.
    """
    view = memoryview(old)
    shortest = min(len(old), len(new))
    head = _longest(shortest, lambda done, length: new.startswith(view[done:length], done))
    tail = _longest(
        shortest - head,
        lambda done, length: new.endswith(view[len(old) - length : len(old) - done], 0, len(new) - done),
    )
    old = old[head : len(old) - tail]
    new = new[head : len(new) - tail]
    offset += head
    if depth and min(len(old), len(new)) >= _MIN_BYTES_TO_SPLIT:
        for in_old in (len(old) // 2, len(old) // 4, len(old) * 3 // 4):
            in_new = new.find(old[in_old : in_old + _PROBE_BYTES])
            if in_new >= 0:
                before = find_splices(old[:in_old], new[:in_new], offset, depth - 1)
                return before + find_splices(old[in_old:], new[in_new:], offset + in_old, depth - 1)
    return [Splice(offset, offset + len(old), new)] if old or new else []


def apply_splices(text: bytearray, splices: Sequence[Splice]) -> None:
    for splice in reversed(splices):
        text[splice.start : splice.end] = splice.text


def _longest(limit: int, extends: Callable[[int, int], bool]) -> int:
    """Find a match's length by bisection. `extends(done, length)` says whether it goes on to `length`."""
    done = 0
    while done < limit:
        length = (done + limit + 1) // 2
        if extends(done, length):
            done = length
        else:
            limit = length - 1
    return done
