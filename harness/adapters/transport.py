"""One HTTP exchange with a provider, under one deadline."""

import asyncio
import json
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from email.utils import parsedate_to_datetime
from functools import cache, cached_property
from typing import Any

import httpx

from harness.adapters.base import Provider
from harness.errors import AccountError, ConfigError, TransientError

MAX_REPLY_BYTES = 16_000_000
_LOOKUP_SECONDS = 20
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass
class Exchange:
    """Filled in as it happens, so that it still tells how far a broken exchange got."""

    sent: bool = False
    status: int | None = None
    headers: httpx.Headers = field(default_factory=httpx.Headers)
    body: bytes = b""

    @cached_property
    def document(self) -> dict[str, Any]:
        """The body as a JSON object, or an empty one."""
        with suppress(ValueError, RecursionError, ArithmeticError):
            if isinstance(parsed := json.loads(self.body, parse_float=Decimal), dict):
                return parsed
        return {}

    @property
    def refused(self) -> bool:
        return self.status is not None and not httpx.codes.is_success(self.status)

    @property
    def retry_after(self) -> float:
        header = self.headers.get("retry-after", "")
        for seconds in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
            with suppress(ValueError):
                return max(0.0, float(seconds(header)))
        return 0


class Transport:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        # httpx's pool scans every connection on every request, so each client here has only one.
        self._idle: list[httpx.AsyncClient] = []

    async def get(self, path: str) -> Exchange:
        exchange = Exchange()
        await self.send(exchange, "GET", path, None, _LOOKUP_SECONDS)
        return exchange

    async def send(
        self, exchange: Exchange, method: str, path: str, body: bytes | None, seconds: float
    ) -> None:
        self.check_key()
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            async with asyncio.timeout(seconds):
                await self._exchange(client, exchange, method, path, body)
        except TimeoutError:
            raise TransientError(f"no whole answer within {seconds:g} seconds") from None
        except httpx.HTTPError as error:
            what = "the connection broke" if exchange.sent else f"cannot reach {self._provider.base_url}"
            cause = self._without_key((str(error) or type(error).__name__).encode()).decode()
            raise TransientError(f"{what}: {cause}") from None
        finally:
            self._idle.append(client)

    def check_key(self) -> None:
        if self._provider.lacks_key:
            raise AccountError(f"{self._provider.key_variable} is not set")

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def _exchange(
        self, client: httpx.AsyncClient, exchange: Exchange, method: str, path: str, body: bytes | None
    ) -> None:
        async def note_sending(event: str, details: dict[str, Any]) -> None:
            if event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
                exchange.sent = True

        url = self._provider.base_url + path
        async with client.stream(method, url, content=body, extensions={"trace": note_sending}) as response:
            exchange.status, exchange.headers = response.status_code, response.headers
            received = bytearray()
            async for chunk in response.aiter_bytes():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise TransientError(f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
            exchange.body = self._without_key(bytes(received))

    def _without_key(self, text: bytes) -> bytes:
        secret = self._provider.secret
        return text.replace(secret, b"[key]") if secret else text

    def _new_client(self) -> httpx.AsyncClient:
        url = httpx.URL(self._provider.base_url)
        headers = {"content-type": "application/json", "user-agent": "falsify-harness"}
        if self._provider.key:
            headers["authorization"] = f"Bearer {self._provider.key}"
        try:
            return httpx.AsyncClient(
                headers=headers, timeout=None, verify=_tls(), trust_env=url.host not in _LOOPBACK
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
