"""Sending one request to a provider, with its key and within its time limits."""

import math
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import lru_cache

import httpx

from harness.adapters.http.connection import NETWORK_ERRORS, failed_before_sending, open_client
from harness.adapters.http.deadline import Deadline
from harness.adapters.http.events import EventLog, StreamLine
from harness.adapters.http.exchange import Exchange
from harness.adapters.links import Provider
from harness.errors import ConfigError, NotSetUpError, TransientError
from harness.text import clean_text, one_line

MAX_REPLY_BYTES = 64_000_000
_LOOKUP_SECONDS = 20
_CONNECT_SECONDS = 30
# Connecting must time out before the deadline does, since a missed deadline is charged as if it was sent.
_CONNECT_SHARE_OF_DEADLINE = 0.8
# We ask for no compression. One layer of these unpacks a chunk at a time, and others may not fit in memory.
_SAFE_ENCODINGS = ("", "identity", "gzip", "deflate")
_HEADERS = {
    "accept": "*/*",
    "accept-encoding": "identity",
    "content-type": "application/json",
    "user-agent": "falsify-harness",
}
_NO_BODY = httpx.ByteStream(b"")
_parse_url = lru_cache(maxsize=256)(httpx.URL)


class ResponseListener:
    """Is told of a response as it arrives. This one does nothing, and puts no limit on silence."""

    stall_seconds = math.inf
    """How long the server may now be silent. It is read again after each sign of life."""

    def on_headers(self, headers: Mapping[str, str]) -> None:
        """Take the response's headers."""

    async def on_lines(self, lines: list[StreamLine]) -> None:
        """Take the next whole lines of a stream."""


@dataclass(frozen=True)
class ProviderRequest:
    """An HTTP request, without the provider's address and key."""

    path: str
    """Below the provider's base URL."""
    body: bytes | None = None
    """None makes the request a GET."""
    headers: Mapping[str, str] = field(default_factory=dict)


class ProviderClient:
    """Sends requests to one provider, and keeps its key out of every reply and error."""

    def __init__(self, provider: Provider, credentials: Mapping[str, str]) -> None:
        self._provider = provider
        self._headers = httpx.Headers({**_HEADERS, **credentials})
        self._http: httpx.AsyncClient | None = None

    def check_key(self) -> None:
        """Raise `NotSetUpError` if the provider needs a key and has none."""
        if self._provider.lacks_key:
            raise NotSetUpError(
                f"{self._provider.key_variable} is not set in the shell or a workspace's .env"
            )

    async def get(self, path: str) -> Exchange:
        """Fetch a page that costs nothing."""
        return await self.send_free(ProviderRequest(path))

    async def send_free(self, request: ProviderRequest) -> Exchange:
        """Send a request that costs nothing, and so needs no reservation."""
        exchange = Exchange()
        await self.send(request, exchange, seconds=_LOOKUP_SECONDS)
        return exchange

    async def send(
        self,
        request: ProviderRequest,
        exchange: Exchange,
        *,
        seconds: float,
        listener: ResponseListener | None = None,
    ) -> None:
        """Send a request and record its response in `exchange`, which the caller can read after a failure.

        Raises `TransientError` if no whole response arrives. An error status is a whole response.
        """
        self.check_key()
        if self._http is None:
            self._http = open_client(_parse_url(self._provider.base_url))
        listener = listener or ResponseListener()
        http_request = self._build(request, min(seconds, listener.stall_seconds))
        exchange.url = http_request.url
        # From here the request counts as sent, even if we are cancelled, unless an error proves otherwise.
        exchange.possibly_sent = True
        try:
            async with Deadline(seconds, listener.stall_seconds) as deadline:
                response = await self._http.send(http_request, stream=True)
                async with aclosing(response):
                    await self._receive(response, exchange, listener, deadline)
                # A response and its stream refer to each other, and collecting cycles is slow.
                response.stream = _NO_BODY
        except ConfigError:  # the proxy is of a kind that cannot be used
            exchange.possibly_sent = False
            raise
        except NETWORK_ERRORS as error:
            exchange.possibly_sent = not failed_before_sending(error)
            raise TransientError(self._describe(error, exchange)) from None

    def without_key(self, content: bytes) -> bytes:
        """Return `content` with a placeholder wherever it holds the provider's key."""
        secret = self._provider.secret
        return content.replace(secret, b"[key]") if secret else content

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()

    def _build(self, request: ProviderRequest, seconds: float) -> httpx.Request:
        headers = self._headers
        if request.headers:
            headers = headers.copy()
            headers.update(request.headers)
        connect_seconds = min(_CONNECT_SECONDS, seconds * _CONNECT_SHARE_OF_DEADLINE)
        return httpx.Request(
            method="GET" if request.body is None else "POST",
            url=_parse_url(self._provider.base_url + request.path),
            headers=headers,
            content=request.body,
            extensions={"timeout": httpx.Timeout(None, connect=connect_seconds).as_dict()},
        )

    async def _receive(
        self, response: httpx.Response, exchange: Exchange, listener: ResponseListener, deadline: Deadline
    ) -> None:
        """Record the response in `exchange`, with as much of its body as arrives."""
        exchange.status = response.status_code
        exchange.headers = dict(response.headers.items())  # httpx's own look-ups are slow
        listener.on_headers(exchange.headers)
        deadline.restart_silence(listener.stall_seconds)
        _check_encoding(exchange)
        stream = _event_log_for(exchange)
        promised_bytes = _content_length(exchange)
        received_bytes = 0
        body = bytearray()
        parsed_bytes = 0
        try:
            async for chunk in response.aiter_bytes():
                received_bytes += len(chunk)
                if max(received_bytes, promised_bytes) > MAX_REPLY_BYTES:
                    body.clear()
                    raise TransientError(f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
                body += chunk
                if stream and b"\n" in chunk:  # whole lines, so that no key is split and missed
                    end = body.rindex(b"\n") + 1
                    await listener.on_lines(stream.add(self.without_key(bytes(body[parsed_bytes:end]))))
                    parsed_bytes = end
                    if stream.has_events:  # until then, it may be one JSON body under the wrong type
                        del body[:end]
                        parsed_bytes = 0
                deadline.restart_silence(listener.stall_seconds)
            if stream and parsed_bytes < len(body):
                await listener.on_lines(stream.add(self.without_key(bytes(body[parsed_bytes:]))))
        finally:
            exchange.stream = stream if stream and stream.has_events else None
            exchange.body = self.without_key(exchange.stream.compact() if exchange.stream else bytes(body))

    def _describe(self, error: Exception, exchange: Exchange) -> str:
        cause = clean_text(str(error) or type(error).__name__)
        cause = self.without_key(cause.encode()).decode()
        if exchange.possibly_sent:
            return f"the connection broke: {cause}"
        return f"cannot reach {self._provider.base_url}: {cause}"


def _check_encoding(exchange: Exchange) -> None:
    encoding = exchange.headers.get("content-encoding", "").lower()
    if encoding not in _SAFE_ENCODINGS:
        raise TransientError(f"the reply is packed as {one_line(encoding, 40)}, which is not taken")


def _event_log_for(exchange: Exchange) -> EventLog | None:
    """Make the log for a response that says it is a stream."""
    content_type = exchange.headers.get("content-type", "")
    json_lines = "ndjson" in content_type
    if not exchange.refused and (json_lines or "event-stream" in content_type):
        return EventLog(json_lines=json_lines)
    return None


def _content_length(exchange: Exchange) -> int:
    length = exchange.headers.get("content-length", "")
    return int(length) if length.isdecimal() else 0
