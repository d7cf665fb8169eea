"""Running a gateway on loopback, inside our own event loop."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field

import uvicorn

from harness.adapters.gateway.app import Gateway
from harness.aio import uninterrupted

# uvicorn would call a stream that we drop on purpose an error.
logging.getLogger("uvicorn.error").disabled = True

# This is long, since a CLI with its retries off fails on a connection that we have just closed.
_KEEP_ALIVE_SECONDS = 3600


class _EmbeddedServer(uvicorn.Server):
    """A uvicorn server that leaves signals to our own handlers."""

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()


@dataclass
class GatewayServer:
    """A gateway that is listening on a loopback port."""

    gateway: Gateway
    port: int
    _servers: dict[_EmbeddedServer, asyncio.Task[None]] = field(default_factory=dict)

    def url_of(self, upstream: str) -> str:
        """Return the base URL that a program should use for an upstream provider."""
        return f"http://127.0.0.1:{self.port}{self.gateway.path_of(upstream)}"

    def listen(self, listener: socket.socket) -> None:
        """Serve on a socket. A sandbox with its own network hands us a second one, with the same port."""
        # Connections inherit this. Without it, each reply's first byte waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            self.gateway,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        server = _EmbeddedServer(config)
        self._servers[server] = asyncio.create_task(server.serve([listener]))

    async def close(self) -> None:
        """Settle the requests in flight, drop every connection and stop serving."""
        await self.gateway.finish(grace=0)
        for server in self._servers:
            server.should_exit = True
            server.force_exit = True
            for connection in list(server.server_state.connections):
                connection.transport.abort()
        await asyncio.gather(*self._servers.values())


@asynccontextmanager
async def serving(gateway: Gateway) -> AsyncIterator[GatewayServer]:
    """Serve a gateway on a free loopback port for the length of the block."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = GatewayServer(gateway, port=listener.getsockname()[1])
        server.listen(listener)
        try:
            yield server
        finally:
            await uninterrupted(server.close())
