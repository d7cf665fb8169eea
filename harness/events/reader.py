"""Reading a run's log back into typed events, so that another process can follow the run."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import AwareDatetime, BaseModel, ConfigDict, TypeAdapter

from harness.events.log import LOG_FILE
from harness.events.types import Event, Remark


class LoggedEvent(NamedTuple):
    """An event, with the time at which it was logged."""

    at: datetime
    event: Event


class _LogLine(BaseModel):
    """The keys that the logger adds to every line. The extra keys are the event's own."""

    model_config = ConfigDict(extra="allow")

    type: str
    timestamp: AwareDatetime
    level: str
    event: str
    run: str
    rehearsal: bool


class LogReader:
    """Follows the log in a run's folder, and reads each line once."""

    def __init__(self, folder: Path, *, last_bytes: int | None = None) -> None:
        """With `last_bytes`, begin at about that distance from the log's present end."""
        self._path = folder / LOG_FILE
        self.skipped = 0
        """How many bytes at the start are not read. A line that is cut by this holds no event."""
        if last_bytes is not None:
            with suppress(OSError):
                self.skipped = max(self._path.stat().st_size - last_bytes, 0)
        self._offset = self.skipped

    def read_new(self) -> Iterator[LoggedEvent]:
        """Yield the events that were logged since the last call. A log that does not exist yet has none."""
        try:
            file = self._path.open("rb")
        except FileNotFoundError:
            return
        with file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return  # it is still being written, so the next call reads it again
                self._offset += len(line)
                if logged := _parse_line(line):
                    yield logged


def _parse_line(text: bytes) -> LoggedEvent | None:
    """Parse a line of the log, or return None if it holds no event that this release knows.

    That is so for a line that a crash cut short, and for one from a release that logged no `type`.
    """
    try:
        line = _LogLine.model_validate(json.loads(text))
        adapter = _adapters().get(line.type)
        if adapter is None:
            return None
        return LoggedEvent(line.timestamp, adapter.validate_python(_event_fields(line)))
    except ValueError:
        return None


def _event_fields(line: _LogLine) -> dict[str, object]:
    fields = dict(line.model_extra or {})
    if line.type != Remark.__name__:
        return fields
    # A remark's facts are logged as keys of the line itself.
    detail = fields.pop("detail", "")
    return {"severity": line.level, "message": line.event, "detail": detail, "facts": fields}


@cache
def _adapters() -> dict[str, TypeAdapter[Event]]:
    """Return a parser for each kind of event, by the name under which that kind is logged."""
    return {event_type.__name__: TypeAdapter(event_type) for event_type in Event.__subclasses__()}
