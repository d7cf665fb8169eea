"""Which failures count as sent, and what the client leaves out of a request."""

import asyncio
import socket
from contextlib import aclosing, asynccontextmanager

import httpx
import pytest

from harness.adapters.http.client import ProviderClient, ProviderRequest
from harness.adapters.http.connection import failed_before_sending
from harness.adapters.http.exchange import Exchange
from harness.adapters.links import Provider
from harness.errors import DeadlineError, TransientError
from tests.support.provider import KEY

POST = ProviderRequest("/chat", b"{}")


@asynccontextmanager
async def client_of_server(response, *, scheme="http"):
    """Yield a client, and the requests that its server got. With no `response`, the server stays silent."""
    requests = []

    async def answer(reader, writer):
        requests.append(await reader.read(65536))
        if response is None:
            await reader.read()
        else:
            writer.write(response)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        url = f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        provider = Provider("p", api="openai", base_url=url, key_variable="KEY", needs_key=True, key=KEY)
        async with aclosing(ProviderClient(provider, {"x-api-key": KEY})) as client:
            yield client, requests


async def test_a_handshake_that_hangs_times_out_before_the_deadline_and_counts_as_unsent():
    exchange = Exchange()
    async with client_of_server(None, scheme="https") as (client, _):
        with pytest.raises(TransientError, match="cannot reach"):
            await client.send(POST, exchange, seconds=2)
    assert not exchange.possibly_sent


async def test_a_connection_has_tcp_keep_alive(monkeypatch):
    loop = asyncio.get_running_loop()
    connect = loop.sock_connect
    settings = []

    async def note_and_connect(sock, address):
        settings.append(sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        await connect(sock, address)

    monkeypatch.setattr(loop, "sock_connect", note_and_connect)
    async with client_of_server(b"HTTP/1.1 204 Fine\r\n\r\n") as (client, _):
        await client.get("/page")
    assert [bool(setting) for setting in settings] == [True]


async def test_a_missed_deadline_counts_as_sent():
    exchange = Exchange()
    async with client_of_server(None) as (client, _):
        with pytest.raises(DeadlineError):
            await client.send(POST, exchange, seconds=1)
    assert exchange.possibly_sent


async def test_a_connection_that_closes_with_no_response_counts_as_sent():
    exchange = Exchange()
    async with client_of_server(b"") as (client, requests):
        with pytest.raises(TransientError, match="the connection broke"):
            await client.send(POST, exchange, seconds=60)
    assert exchange.possibly_sent
    assert len(requests) == 1


async def test_a_key_that_is_echoed_in_a_broken_response_stays_out_of_the_error():
    async with client_of_server(f"{KEY}\r\n\r\n".encode()) as (client, _):
        with pytest.raises(TransientError) as raised:
            await client.send_free(POST)
    assert KEY not in str(raised.value)


async def test_no_redirect_is_followed_and_no_cookie_is_sent_back():
    response = b"HTTP/1.1 307 Moved\r\nlocation: /other\r\nset-cookie: a=b\r\nconnection: close\r\n\r\n"
    async with client_of_server(response) as (client, requests):
        await client.get("/page")
        exchange = await client.get("/page")
    assert exchange.status == 307
    assert len(requests) == 2
    assert b"cookie" not in requests[1].lower()


@pytest.mark.parametrize(
    ("error_type", "unsent"),
    [
        (httpx.ConnectError, True),
        (httpx.ConnectTimeout, True),
        (httpx.PoolTimeout, True),
        (httpx.ProxyError, True),
        (httpx.WriteError, False),
        (httpx.ReadError, False),
        (httpx.RemoteProtocolError, False),
    ],
)
def test_the_errors_of_httpxs_own_transport(error_type, unsent):
    assert failed_before_sending(error_type("failed")) is unsent
