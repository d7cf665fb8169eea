"""The record of one HTTP request to a provider, and of its response."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cached_property

import httpx

from harness.adapters.documents import TOO_DEEP, Document, parse_json
from harness.adapters.http.events import EventLog


@dataclass
class Exchange:
    """One request and its response. It is filled in as they happen, so it tells how far a broken one got."""

    url: httpx.URL | None = None
    possibly_sent: bool = False
    """False only if the provider certainly never got the request, and so cannot bill for it."""
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """The response's headers, with their names in lower case."""
    body: bytes = b""
    """For a stream, this is its compact form."""
    stream: EventLog | None = None
    """The events, if the body was parsed as it arrived."""

    @cached_property
    def _parsed(self) -> object:
        return None if self.stream and not self.body.startswith(b"{") else parse_json(self.body)

    @property
    def document(self) -> Document:
        """The body as a JSON object, or an empty one if the body is anything else."""
        return self._parsed if isinstance(self._parsed, dict) else {}

    @property
    def too_deep(self) -> bool:
        """Whether the body is JSON that is nested too deep to read."""
        return self._parsed is TOO_DEEP

    @cached_property
    def _event_log(self) -> EventLog:
        if self.stream:
            return self.stream
        # The content type did not say that the body is a stream, but it may be one.
        log = EventLog(json_lines=self.body.startswith(b"{"))
        log.add(self.body)
        return log

    @property
    def events(self) -> list[Document]:
        """The objects of a streamed body, which is server-sent events, JSON lines or one JSON array."""
        if isinstance(self._parsed, list):
            return [event for event in self._parsed if isinstance(event, dict)]
        return self._event_log.events

    @property
    def garbled(self) -> bool:
        """Whether the body is a stream with an event that cannot be parsed."""
        return self._parsed is None and self._event_log.garbled

    @property
    def refused(self) -> bool:
        """Whether the provider answered with a status other than 2xx."""
        return self.status is not None and not httpx.codes.is_success(self.status)

    @property
    def retry_after(self) -> float:
        """The seconds that the provider asks us to wait, which it may give as a number or as a date."""
        header = self.headers.get("retry-after", "")
        with suppress(ValueError):
            return max(0.0, float(header))
        with suppress(ValueError):
            return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
        return 0
