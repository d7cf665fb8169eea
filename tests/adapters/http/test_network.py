"""TLS and proxies, over real sockets, and which failures count as sent."""

import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest
import trustme

from tests.support.dispatch import priced
from tests.support.provider import KEY, Provider

pytestmark = pytest.mark.slow

HOST = "models.invalid"


class Tunnel(StreamRequestHandler):
    """A proxy that tunnels every CONNECT to one target, or refuses it if there is none."""

    def handle(self):
        self.server.requests.append(b"".join(iter(self.rfile.readline, b"\r\n")))
        if not self.server.target:
            self.wfile.write(b"HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n")
            return
        with socket.create_connection(self.server.target) as upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(upstream, self.connection), daemon=True).start()
            copy(self.connection, upstream)


def copy(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)


@contextmanager
def proxy_to(target):
    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        server.target = target
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def secure(terminal):
    """A provider behind TLS, with a certificate that is not trusted until SSL_CERT_FILE names ca.pem."""
    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", HOST).configure_cert(context)
    authority.cert_pem.write_to_path(terminal.home / "ca.pem")
    server = Provider()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.script("m", "Fine.")
    terminal.routes.write_text('routes.review.chain = ["openai:m"]\n' + priced("openai:m"))
    terminal.environment |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": server.url.replace("http", "https")}
    with server:
        yield server


def test_a_certificate_is_checked_and_a_refused_one_costs_nothing(terminal, secure):
    result = terminal.delegate("review", "Well?")
    assert result.code == 4
    assert secure.requests == []
    assert terminal.spent == 0
    assert "certificate" in result.err
    terminal.environment["SSL_CERT_FILE"] = "/no/such/file"
    assert "SSL_CERT_FILE" in terminal.delegate("review", "Well?").json["error"]
    terminal.environment["SSL_CERT_FILE"] = str(terminal.home / "ca.pem")
    assert terminal.delegate("review", "Well?").json["text"] == "Fine."


@pytest.mark.parametrize("lets_through", [True, False])
def test_a_proxy_sees_no_key_and_its_refusal_costs_nothing(terminal, secure, lets_through):
    with proxy_to(secure.server_address if lets_through else None) as proxy:
        terminal.environment |= {
            "OPENAI_BASE_URL": f"https://{HOST}/v1",
            "HTTPS_PROXY": f"http://me:hunter2@127.0.0.1:{proxy.server_address[1]}",
            "SSL_CERT_FILE": str(terminal.home / "ca.pem"),
        }
        result = terminal.delegate("review", "Well?")
    assert result.code == (0 if lets_through else 4)
    assert terminal.spent == secure.bill
    assert proxy.requests[0].startswith(f"CONNECT {HOST}:443".encode())
    assert b"proxy-authorization: basic" in proxy.requests[0].lower()
    assert KEY.encode() not in proxy.requests[0]
    assert "hunter2" not in result.out + result.err


def test_a_socks_proxy_is_refused_without_showing_its_password(terminal, secure, dead_url):
    proxy = dead_url.replace("http://", "socks5://me:hunter2@").removesuffix("/v1")
    terminal.environment |= {"OPENAI_BASE_URL": f"https://{HOST}/v1", "ALL_PROXY": proxy}
    result = terminal.delegate("review", "Well?")
    assert "a proxy must be http:// or https://" in result.json["error"]
    assert "hunter2" not in result.out + result.err
    assert terminal.spent == 0


def test_a_socks_proxy_that_is_not_used_does_no_harm(terminal, secure, dead_url):
    with proxy_to(secure.server_address) as proxy:
        terminal.environment |= {
            "OPENAI_BASE_URL": f"https://{HOST}/v1",
            "HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_address[1]}",
            "ALL_PROXY": dead_url.replace("http://", "socks5://").removesuffix("/v1"),
            "SSL_CERT_FILE": str(terminal.home / "ca.pem"),
        }
        assert terminal.delegate("review", "Well?").json["text"] == "Fine."


def test_a_server_on_this_machine_is_not_reached_through_a_proxy(terminal, secure):
    with proxy_to(None) as proxy:
        terminal.environment |= {
            "HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_address[1]}",
            "SSL_CERT_FILE": str(terminal.home / "ca.pem"),
        }
        assert terminal.delegate("review", "Well?").json["text"] == "Fine."
    assert proxy.requests == []
