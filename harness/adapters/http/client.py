"""Sending one request to a provider, with its key and under one deadline."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import lru_cache

import httpx

from harness.adapters.http.exchange import Exchange
from harness.adapters.http.pool import NETWORK_ERRORS, open_pool, under_way
from harness.adapters.links import Provider
from harness.errors import DeadlineError, NotSetUpError, TransientError
from harness.text import one_line

MAX_REPLY_BYTES = 64_000_000
_LOOKUP_SECONDS = 20
_ENCODINGS = ("", "identity", "gzip", "deflate")
_HEADERS = {
    "accept": "*/*",
    "accept-encoding": "identity",
    "content-type": "application/json",
    "user-agent": "falsify-harness",
}
_parsed = lru_cache(maxsize=256)(httpx.URL)

Listener = Callable[[bytes], Awaitable[None]]
"""Is given the whole lines of an event stream as they arrive."""


@dataclass(frozen=True)
class ProviderRequest:
    path: str
    body: bytes | None = None
    """None makes it a GET."""
    headers: Mapping[str, str] = field(default_factory=dict)


class ProviderClient:
    def __init__(self, provider: Provider, credentials: Mapping[str, str]) -> None:
        self._provider = provider
        self._headers = httpx.Headers({**_HEADERS, **credentials})
        self._pool: httpx.AsyncBaseTransport | None = None

    async def look_up(self, request: ProviderRequest) -> Exchange:
        """For requests that cost nothing."""
        await self.send(exchange := Exchange(), request, _LOOKUP_SECONDS)
        return exchange

    async def get(self, path: str) -> Exchange:
        return await self.look_up(ProviderRequest(path))

    async def send(
        self, exchange: Exchange, request: ProviderRequest, seconds: float, listener: Listener | None = None
    ) -> None:
        self.check_key()
        self._pool = self._pool or open_pool(_parsed(self._provider.base_url))
        try:
            async with asyncio.timeout(seconds):
                await self._exchange(self._pool, exchange, request, listener)
        except TimeoutError:
            raise DeadlineError(f"no whole answer within {seconds:g} seconds") from None
        except NETWORK_ERRORS as error:
            what = "the connection broke" if exchange.sent else f"cannot reach {self._provider.base_url}"
            cause = self._without_key((str(error) or type(error).__name__).encode()).decode()
            raise TransientError(f"{what}: {cause}") from None

    def check_key(self) -> None:
        if self._provider.lacks_key:
            raise NotSetUpError(f"{self._provider.key_variable} is not set")

    async def aclose(self) -> None:
        if self._pool:
            await self._pool.aclose()

    async def _exchange(
        self,
        pool: httpx.AsyncBaseTransport,
        exchange: Exchange,
        request: ProviderRequest,
        listener: Listener | None,
    ) -> None:
        under_way.set(exchange)
        exchange.url = _parsed(self._provider.base_url + request.path)
        headers = self._headers.copy()
        headers.update(request.headers)
        method = "GET" if request.body is None else "POST"
        outgoing = httpx.Request(method, exchange.url, headers=headers, content=request.body)
        async with aclosing(await pool.handle_async_request(outgoing)) as response:
            exchange.status = response.status_code
            exchange.headers = response.headers
            streams = response.is_success and "event-stream" in response.headers.get("content-type", "")
            await self._receive(response, exchange, listener if streams else None)

    async def _receive(self, response: httpx.Response, exchange: Exchange, listener: Listener | None) -> None:
        # We ask for none. One layer of these unpacks a chunk at a time, and the rest may not fit in memory.
        if (packing := response.headers.get("content-encoding", "").lower()) not in _ENCODINGS:
            raise TransientError(f"the reply is packed as {one_line(packing, 40)}, which is not taken")
        received = bytearray()
        told = 0
        promised = int(length) if (length := response.headers.get("content-length", "")).isdecimal() else 0
        try:
            async for chunk in response.aiter_bytes():
                if max(len(received) + len(chunk), promised) > MAX_REPLY_BYTES:
                    received.clear()
                    raise TransientError(f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
                received += chunk
                if listener and b"\n" in chunk:  # whole lines, so that no key is split and missed
                    start = told
                    told = received.rindex(b"\n") + 1
                    await listener(self._without_key(bytes(received[start:told])))
            if listener and told < len(received):
                await listener(self._without_key(bytes(received[told:])))
        finally:
            exchange.body = self._without_key(bytes(received))

    def _without_key(self, text: bytes) -> bytes:
        secret = self._provider.secret
        return text.replace(secret, b"[key]") if secret else text
