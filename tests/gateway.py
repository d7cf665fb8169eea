"""A client of the gateway, with a desk behind it."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx

from harness.adapters.gateway import Gateway
from harness.adapters.serving import serving
from harness.adapters.wires.base import Terms
from harness.ledger.accounts import Purpose
from harness.spend.gate import Tab


@dataclass
class Call:
    upstream: str
    path: str
    body: dict | None = None
    """None makes it a GET."""

    def streaming(self):
        if self.upstream == "google":
            return Call("google", self.path.replace(":generate", ":streamGenerate") + "?alt=sse", self.body)
        return self.changed(stream=True)

    def changed(self, **fields):
        return Call(self.upstream, self.path, self.body | fields)


@asynccontextmanager
async def gateway_client(desk, output_limit):
    tab = Tab(desk.gate, Purpose("step", "role", "", "", 1), None)
    gateway = Gateway(desk.adapters, tab, Terms(output_limit), 60)
    async with serving(gateway) as served, httpx.AsyncClient(timeout=60) as client:

        def build(call, key=gateway.token):
            method, url = "GET" if call.body is None else "POST", served.url_of(call.upstream) + call.path
            return client.build_request(method, url, json=call.body, headers={"x-api-key": key})

        client.desk, client.gateway, client.build = desk, gateway, build
        client.make = lambda *arguments: client.send(build(*arguments))
        yield client
