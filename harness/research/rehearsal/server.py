"""Serving the stand-ins on loopback, and pointing a route table at them."""

import asyncio
import logging
import secrets
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from threading import Thread
from typing import Any

import uvicorn
from starlette.applications import Starlette

from harness.adapters.links import Link, Provider
from harness.contracts.contract import Contract
from harness.research.rehearsal.app import create_app
from harness.research.rehearsal.stand_ins import stand_ins_for
from harness.routing.table import RouteTable

_PROVIDER_NAME = "rehearsal"
# Longer than the client keeps an idle connection, so that no request is sent on one that we are closing.
_KEEP_ALIVE_SECONDS = 3600

# With no handler of its own, this logger would print over the run's panel. The run has its own log.
logging.getLogger("uvicorn.error").disabled = True


@contextmanager
def rehearsal_table(table: RouteTable, contracts: Sequence[Contract[Any]]) -> Iterator[RouteTable]:
    """Serve a stand-in for each contract, and yield `table` with every chain replaced by its stand-in.

    The routes keep their limits, so that a rehearsal shows what those would do.
    """
    cheap_engineers = [role for role in table.engineers[1:] if table.routes[role].max_turns == 1]
    stand_ins = stand_ins_for(contracts, cheap_engineers)
    key = secrets.token_hex()
    routes = {}
    for role, stand_in in stand_ins.items():
        # Each role is its own vendor, so that the stand-ins count as independent of each other.
        link = Link(provider=_PROVIDER_NAME, model=stand_in.model, vendors=frozenset([role]))
        routes[role] = replace(table.routes[role], chain=(link,))
    with _serve_in_thread(create_app(stand_ins.values(), key)) as url:
        provider = Provider(
            name=_PROVIDER_NAME,
            api="openrouter",
            tools=True,
            base_url=url,
            key_variable="",
            needs_key=True,
            key=key,
        )
        yield replace(table, providers={_PROVIDER_NAME: provider}, clis={}, routes=routes)


@contextmanager
def _serve_in_thread(app: Starlette) -> Iterator[str]:
    """Serve `app` on a free loopback port, and yield its address.

    The server has its own thread and event loop, so that a slow stand-in does not hold up the run. Outside
    the main thread, uvicorn also leaves the signal handlers alone.
    """
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    config.load()  # here, so that a failure reaches the caller
    server = uvicorn.Server(config)
    # The socket listens from now on, so a request that comes before the thread is ready waits its turn.
    listener = socket.create_server(("127.0.0.1", 0))
    # Connections inherit this. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    def serve() -> None:
        with listener:
            asyncio.run(server.serve([listener]))

    Thread(target=serve, name="rehearsal", daemon=True).start()
    try:
        yield url
    finally:
        # The thread ends by itself within a moment. To join it would block the caller's event loop.
        server.force_exit = True
        server.should_exit = True
