"""An HTTP client of a gateway that runs inside the test."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx

from harness.adapters.gateway.app import Gateway
from harness.adapters.gateway.server import serving
from harness.adapters.http.formats.base import RequestLimits
from harness.ledger.accounts import CallLabel
from harness.runtime.account import AttemptAccount


@dataclass
class Call:
    """A request to make through the gateway."""

    upstream: str
    path: str
    body: dict | None = None
    """None makes it a GET."""

    def streaming(self):
        """The same request, asking for a stream."""
        if self.upstream == "google":
            return Call("google", self.path.replace(":generate", ":streamGenerate") + "?alt=sse", self.body)
        return self.changed(stream=True)

    def changed(self, **fields):
        """The same request, with these fields set in its body."""
        return Call(self.upstream, self.path, self.body | fields)


@asynccontextmanager
async def gateway_client(dispatch, output_limit):
    """Serve a gateway, and yield an httpx client whose `make(call)` sends a call to it."""
    account = AttemptAccount(dispatch.run, CallLabel("step", "role", "", "", 1))
    gateway = Gateway(dispatch.adapters, account, RequestLimits(output_limit), 60)
    async with serving(gateway) as server, httpx.AsyncClient(timeout=60) as client:

        def build(call, key=gateway.token):
            method = "GET" if call.body is None else "POST"
            url = server.url_of(call.upstream) + call.path
            return client.build_request(method, url, json=call.body, headers={"x-api-key": key})

        client.dispatch = dispatch
        client.gateway = gateway
        client.build = build
        client.make = lambda *arguments: client.send(build(*arguments))
        yield client
