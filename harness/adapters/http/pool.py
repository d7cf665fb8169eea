"""Connections to one provider: httpx on httpx-aiohttp, since its own transport costs twice the CPU.

There is no httpx client above it, as we want no cookies, redirects or logins but our own.
"""

import ssl
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from harness.adapters.http.exchange import Exchange
from harness.errors import ConfigError

NETWORK_ERRORS = (httpx.HTTPError, aiohttp.ClientError)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Many servers close after five. A request on a connection that is closing would be charged as assumed.
_IDLE_SECONDS = 4

under_way: ContextVar[Exchange] = ContextVar("exchange")
"""It is marked as sent just before its first byte leaves."""


def open_pool(url: httpx.URL) -> httpx.AsyncBaseTransport:
    proxy = _proxy_for(url)
    try:
        tls = _tls() if url.scheme == "https" or proxy else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    except OSError as error:
        raise ConfigError(f"SSL_CERT_FILE or SSL_CERT_DIR cannot be used: {error}") from None
    tracing = aiohttp.TraceConfig()
    tracing.on_request_headers_sent.append(_note_sending)
    tracing.on_request_end.append(_drop_reason)
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=tls),
        cookie_jar=aiohttp.DummyCookieJar(),
        trace_configs=[tracing],
    )
    return AiohttpTransport(tls, proxy=proxy, client=session)


async def _note_sending(*_: object) -> None:
    under_way.get().sent = True


async def _drop_reason(_: object, __: object, ended: aiohttp.TraceRequestEndParams) -> None:
    """The transport raises on a status line that is not UTF-8, and we never read its words."""
    ended.response.reason = None


def _proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    named = (proxies := getproxies()).get(url.scheme) or proxies.get("all")
    if not named or url.host in _LOOPBACK or proxy_bypass(url.netloc.decode()):
        return None
    with suppress(ValueError, httpx.InvalidURL):
        if (proxy := httpx.Proxy(named if "://" in named else f"http://{named}")).url.scheme in (
            "http",
            "https",
        ):
            return proxy
    # The value is left out, since it may hold a password.
    raise ConfigError("HTTPS_PROXY or ALL_PROXY cannot be used: a proxy must be http:// or https://")


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()
