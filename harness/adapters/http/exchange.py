"""The record of one HTTP request to a provider, and of its response."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cached_property

import httpx

from harness.adapters.documents import TOO_DEEP, Document, parse_event, parse_json


@dataclass
class Exchange:
    """One request and its response. It is filled in as they happen, so it tells how far a broken one got."""

    url: httpx.URL | None = None
    possibly_sent: bool = False
    """False only if the provider certainly never got the request, and so cannot bill for it."""
    status: int | None = None
    headers: httpx.Headers = field(default_factory=httpx.Headers)
    body: bytes = b""

    @cached_property
    def _parsed(self) -> object:
        return parse_json(self.body)

    @property
    def document(self) -> Document:
        """The body as a JSON object, or an empty one if the body is anything else."""
        return self._parsed if isinstance(self._parsed, dict) else {}

    @property
    def too_deep(self) -> bool:
        """Whether the body is JSON that is nested too deep to read."""
        return self._parsed is TOO_DEEP

    @cached_property
    def events(self) -> list[Document]:
        """The objects of a streamed body, which is server-sent events or one JSON array."""
        if isinstance(self._parsed, list):
            events = self._parsed
        else:
            events = [parse_event(line) for line in self.body.splitlines()]
        return [event for event in events if isinstance(event, dict)]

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
