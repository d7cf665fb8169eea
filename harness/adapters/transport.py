"""Sending one request to a provider, with its key and under one deadline."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import httpx

from harness.adapters.base import Provider
from harness.adapters.exchange import Exchange
from harness.errors import ConfigError, DeadlineError, NotSetUpError, TransientError

MAX_REPLY_BYTES = 64_000_000
_LOOKUP_SECONDS = 20
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

Listener = Callable[[bytes], Awaitable[None]]
"""Is given the whole lines of an event stream as they arrive."""


@dataclass(frozen=True)
class Request:
    path: str
    body: bytes | None = None
    """None makes it a GET."""
    headers: Mapping[str, str] = field(default_factory=dict)


class Transport:
    def __init__(self, provider: Provider, credentials: Mapping[str, str]) -> None:
        self._provider, self._credentials = provider, credentials
        # httpx's pool scans every connection on every request, so each client here has only one.
        self._idle: list[httpx.AsyncClient] = []

    async def look_up(self, request: Request) -> Exchange:
        """For requests that cost nothing."""
        await self.send(exchange := Exchange(), request, _LOOKUP_SECONDS)
        return exchange

    async def get(self, path: str) -> Exchange:
        return await self.look_up(Request(path))

    async def send(
        self, exchange: Exchange, request: Request, seconds: float, listener: Listener | None = None
    ) -> None:
        self.check_key()
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            async with asyncio.timeout(seconds):
                await self._exchange(client, exchange, request, listener)
        except TimeoutError:
            raise DeadlineError(f"no whole answer within {seconds:g} seconds") from None
        except httpx.HTTPError as error:
            what = "the connection broke" if exchange.sent else f"cannot reach {self._provider.base_url}"
            cause = self._without_key((str(error) or type(error).__name__).encode()).decode()
            raise TransientError(f"{what}: {cause}") from None
        finally:
            self._idle.append(client)

    def check_key(self) -> None:
        if self._provider.lacks_key:
            raise NotSetUpError(f"{self._provider.key_variable} is not set")

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def _exchange(
        self, client: httpx.AsyncClient, exchange: Exchange, request: Request, listener: Listener | None
    ) -> None:
        async def note_sending(event: str, details: dict[str, Any]) -> None:
            if event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
                exchange.sent = True

        exchange.url = self._provider.base_url + request.path
        async with client.stream(
            "GET" if request.body is None else "POST",
            exchange.url,
            content=request.body,
            headers=request.headers,
            extensions={"trace": note_sending},
        ) as response:
            exchange.status, exchange.headers = response.status_code, response.headers
            streams = response.is_success and "event-stream" in response.headers.get("content-type", "")
            await self._receive(response, exchange, listener if streams else None)

    async def _receive(self, response: httpx.Response, exchange: Exchange, listener: Listener | None) -> None:
        received, told = bytearray(), 0
        try:
            async for chunk in response.aiter_bytes():
                if len(received) + len(chunk) > MAX_REPLY_BYTES:
                    received.clear()
                    raise TransientError(f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
                received += chunk
                if listener and b"\n" in chunk:  # whole lines, so that no key is split and missed
                    start, told = told, received.rindex(b"\n") + 1
                    await listener(self._without_key(bytes(received[start:told])))
            if listener and told < len(received):
                await listener(self._without_key(bytes(received[told:])))
        finally:
            exchange.body = self._without_key(bytes(received))

    def _without_key(self, text: bytes) -> bytes:
        secret = self._provider.secret
        return text.replace(secret, b"[key]") if secret else text

    def _new_client(self) -> httpx.AsyncClient:
        url = httpx.URL(self._provider.base_url)
        headers = {"content-type": "application/json", "user-agent": "falsify-harness"}
        try:
            return httpx.AsyncClient(
                headers=headers | dict(self._credentials),
                timeout=None,
                verify=_tls(),
                trust_env=url.host not in _LOOPBACK,
            )
        except OSError as error:
            raise ConfigError(f"SSL_CERT_FILE or SSL_CERT_DIR cannot be used: {error}") from None
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            # The value is left out, since a proxy's address may hold a password.
            raise ConfigError(
                f"HTTPS_PROXY, ALL_PROXY or NO_PROXY cannot be used ({type(error).__name__}): "
                "a proxy must be http:// or https://, and NO_PROXY a list of hosts"
            ) from None


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()
