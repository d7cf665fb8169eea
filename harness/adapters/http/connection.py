"""Making the `httpx.AsyncClient` for one provider, and telling which of its errors mean "never sent".

The client runs on the aiohttp transport, since httpx's own costs about twice the CPU.
"""

import socket
import ssl
from contextlib import suppress
from functools import cache, partial

import aiohttp
import httpx
from aiohttp.connector import Connection
from httpx_aiohttp import AiohttpTransport

from harness.errors import ConfigError

NETWORK_ERRORS = (httpx.HTTPError, httpx.InvalidURL, aiohttp.ClientError, TimeoutError)
"""What the client may raise. httpx reads a redirect's URL even though it does not follow it, and a socket
raises `TimeoutError` when its keep-alive probes get no answer.
"""

_HTTPX_CONNECT_ERRORS = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_AIOHTTP_CONNECT_ERRORS = (
    aiohttp.ClientConnectorError,  # no address, no connection or a failed TLS handshake
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,  # the proxy refused the tunnel
)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Many servers close after five. A request on a connection that is closing would be charged as assumed.
_IDLE_SECONDS = 4
# Probes on a quiet connection, so that a router does not drop it while a model thinks, and a dead one shows
# within three minutes. macOS calls the first option TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 20, "TCP_KEEPCNT": 6}
# The setting's value is left out, since it may hold a password.
_BAD_PROXY = "HTTPS_PROXY or ALL_PROXY cannot be used: a proxy must be http:// or https://"


def open_client(base_url: httpx.URL) -> httpx.AsyncClient:
    """Make a client that follows no redirect, keeps no cookie and adds no login of its own.

    httpx takes proxies from the environment, except for a server on this machine.
    """
    # Loading the certificates is slow, so a plain HTTP server gets a context that has none.
    tls = _trusted_tls() if base_url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return _ClientOnAiohttp(
            verify=tls,
            trust_env=base_url.host not in _LOOPBACK,
            follow_redirects=False,
            auth=httpx.Auth(),
        )
    except ValueError:
        raise ConfigError(_BAD_PROXY) from None
    except httpx.InvalidURL:
        raise ConfigError("HTTPS_PROXY, ALL_PROXY or NO_PROXY has an address that cannot be read") from None


def failed_before_sending(error: Exception) -> bool:
    """Whether this error proves that no byte of the request left, so that it cannot be billed.

    Only a failure to connect, a failed TLS handshake, a proxy's refusal and a pool timeout prove that.
    """
    # The aiohttp transport raises ConnectError even for a connection that broke later, so its cause decides.
    if isinstance(error.__cause__, aiohttp.ClientError):
        return isinstance(error.__cause__, _AIOHTTP_CONNECT_ERRORS)
    return isinstance(error, _HTTPX_CONNECT_ERRORS)


class _NoCookies(httpx.Cookies):
    """A cookie jar that stays empty."""

    def extract_cookies(self, response: httpx.Response) -> None:
        pass


class _ClientOnAiohttp(httpx.AsyncClient):
    """Like httpx-aiohttp's own client, which takes no settings for its aiohttp sessions."""

    cookies = _NoCookies()  # type: ignore[override]

    def _init_transport(self, verify: ssl.SSLContext, **_: object) -> AiohttpTransport:  # type: ignore[override]
        return AiohttpTransport(verify, client=partial(_open_session, verify))

    def _init_proxy_transport(self, proxy: httpx.Proxy, **_: object) -> AiohttpTransport:  # type: ignore[override]
        tls = _trusted_tls()
        return AiohttpTransport(tls, proxy=proxy, client=partial(_open_session, tls, proxy))


class _ResponseWithoutReason(aiohttp.ClientResponse):
    """A response without the words of its status line. The transport raises if they are not UTF-8."""

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        await super().start(connection)
        self.reason = None
        return self


def _open_session(tls: ssl.SSLContext, proxy: httpx.Proxy | None = None) -> aiohttp.ClientSession:
    """Make a transport's session at its first request, so that a proxy that is never used is no error."""
    if proxy and proxy.url.scheme not in ("http", "https"):
        raise ConfigError(_BAD_PROXY)
    connector = aiohttp.TCPConnector(
        limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=tls, socket_factory=_open_socket
    )
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        response_class=_ResponseWithoutReason,
    )


def _open_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Make a socket with TCP keep-alive, for a connection to a provider or to a proxy."""
    family, kind, protocol, _, _ = address
    opened = socket.socket(family, kind, protocol)
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        with suppress(AttributeError, OSError):  # each system has only some of them
            opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return opened


@cache
def _trusted_tls() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise ConfigError(f"SSL_CERT_FILE or SSL_CERT_DIR cannot be used: {error}") from None
