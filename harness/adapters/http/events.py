"""The events of a streamed response, kept in about the room that the whole reply would take.

A stream sends an event for every few characters, and repeats its other fields in each. So events that differ
only in their next piece of text are joined into one as they arrive, whatever their format.
"""

import json
from typing import Any, NamedTuple

from harness.adapters.documents import Document, parse_json

# The fields whose text is sent a piece at a time.
_TEXT_FIELDS = frozenset(
    {"content", "text", "refusal", "delta"}
    | {"reasoning", "reasoning_content", "thinking", "summary"}
    | {"arguments", "partial_json"}
)
# Times, running counts and padding, which change with every event. The latest value is kept.
_RUNNING_FIELDS = frozenset(
    {"created", "created_at", "sequence_number", "timings", "usage", "usageMetadata", "obfuscation"}
)
# Objects that arrive complete, in which a field may be called "text" without being a piece.
_WHOLE_OBJECTS = frozenset({"args", "arguments", "error"})
# Comments, and names that the event's own data repeats.
_LINES_NOT_KEPT = (b":", b"event:")


class StreamLine(NamedTuple):
    """One line of a stream, with its line end."""

    raw: bytes
    event: Document | None
    """The object that the line holds, if it holds one."""


class _Pieces(list[str]):
    """A text that is still arriving. Adding to a string would copy all of it each time."""


_Update = tuple[Document, str, Any]
"""An object, one of its fields, and what the next event has there."""


class EventLog:
    """Parses a stream of server-sent events, or of JSON lines, and keeps it in a compact form."""

    def __init__(self, *, json_lines: bool) -> None:
        self.garbled = False
        """Whether an event could not be parsed, so that a piece of the reply may be missing."""
        self._prefix = b"" if json_lines else b"data:"
        self._events: list[Document] = []
        self._kept: list[bytes | Document] = []
        """Each line as it came, or the event that several were joined into."""
        self._can_join = False
        self._open_texts: list[tuple[Document, str]] = []

    @property
    def has_events(self) -> bool:
        return bool(self._events)

    @property
    def events(self) -> list[Document]:
        """The events so far, with their pieces joined."""
        self._close_texts()
        return self._events

    def add(self, lines: bytes) -> list[StreamLine]:
        """Take the next whole lines, and return each with its event. Later pieces may be added to that."""
        return [StreamLine(line, self._add_line(line)) for line in lines.splitlines(keepends=True)]

    def compact(self) -> bytes:
        """Write the stream again, with its pieces joined and without its keep-alive comments."""
        self._close_texts()
        return b"".join(self._as_line(entry) + b"\n" for entry in self._kept)

    def _add_line(self, line: bytes) -> Document | None:
        line = line.strip()
        if not line or line.startswith(_LINES_NOT_KEPT):
            return None
        event = self._parse(line)
        if event is not None and self._can_join and self._join(event):
            self._kept[-1] = self._events[-1]
            return event
        self._close_texts()
        self._kept.append(line)
        self._can_join = event is not None
        if event is not None:
            self._events.append(event)
        return event

    def _parse(self, line: bytes) -> Document | None:
        data = line.removeprefix(self._prefix).lstrip()
        if not (line.startswith(self._prefix) and data.startswith(b"{")):
            return None
        event = parse_json(data)
        if isinstance(event, dict):
            return event
        self.garbled = True
        return None

    def _join(self, event: Document) -> bool:
        """Add an event's text to the last event's. Returns False if they differ in more than that."""
        pieces: list[_Update] = []
        running: list[_Update] = []
        if not (_continues(self._events[-1], event, pieces, running) and pieces):
            return False
        for holder, name, piece in pieces:
            if not piece:
                continue
            if not isinstance(holder[name], _Pieces):
                holder[name] = _Pieces([holder[name]])
                self._open_texts.append((holder, name))
            holder[name].append(piece)
        for holder, name, value in running:
            holder[name] = value
        return True

    def _close_texts(self) -> None:
        for holder, name in self._open_texts:
            holder[name] = "".join(holder[name])
        self._open_texts.clear()

    def _as_line(self, entry: bytes | Document) -> bytes:
        if isinstance(entry, bytes):
            return entry
        text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"), default=float)
        return (self._prefix + b" " + text.encode(errors="backslashreplace")).lstrip()


def _continues(last: object, new: object, pieces: list[_Update], running: list[_Update]) -> bool:
    """Whether `new` is like `last` but for its text and running fields, which are added to the two lists."""
    if type(last) is list and type(new) is list:
        pairs = zip(last, new, strict=False)
        return len(last) == len(new) and all(_continues(old, item, pieces, running) for old, item in pairs)
    if not (isinstance(last, dict) and isinstance(new, dict)):
        return last == new
    if last.keys() != new.keys():
        return False
    for name, value in new.items():
        old = last[name]
        if name in _TEXT_FIELDS and type(value) is str and type(old) in (str, _Pieces):
            pieces.append((last, name, value))
        elif name in _RUNNING_FIELDS and type(value) is type(old):
            running.append((last, name, value))
        elif type(value) in (dict, list) and name not in _WHOLE_OBJECTS:
            if not _continues(old, value, pieces, running):
                return False
        elif old != value or (name in _WHOLE_OBJECTS and value):
            return False
    return True
