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

# It would call a stream that we drop on purpose an error.
logging.getLogger("uvicorn.error").disabled = True


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()


@dataclass
class Served:
    gateway: Gateway
    port: int
    _servers: dict[_Server, asyncio.Task[None]] = field(default_factory=dict)

    def url_of(self, upstream: str) -> str:
        return f"http://127.0.0.1:{self.port}{self.gateway.path_of(upstream)}"

    def listen(self, listener: socket.socket) -> None:
        """A sandbox with a network of its own hands us a second socket, with the same port."""
        # Connections inherit this. Without it, each reply's first byte waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            self.gateway,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_keep_alive=3600,  # a CLI with its retries off fails on a connection that we just closed
        )
        server = _Server(config)
        self._servers[server] = asyncio.create_task(server.serve([listener]))

    async def close(self) -> None:
        await self.gateway.finish(grace=0)
        for server in self._servers:
            server.should_exit = server.force_exit = True
            for connection in list(server.server_state.connections):
                connection.transport.abort()
        await asyncio.gather(*self._servers.values())


@asynccontextmanager
async def serving(gateway: Gateway) -> AsyncIterator[Served]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        served = Served(gateway, listener.getsockname()[1])
        served.listen(listener)
        try:
            yield served
        finally:
            await uninterrupted(served.close())
