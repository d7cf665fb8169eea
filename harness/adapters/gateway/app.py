"""The gateway: a local endpoint that puts another program's requests through the gate."""

import asyncio
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect
from starlette.requests import Request as Incoming
from starlette.types import Receive, Scope, Send

from harness.adapters.gateway.requests import (
    RefusedError,
    as_response,
    headers_of,
    keys_in,
    onward,
    parse_body,
    refusal_for,
)
from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.exchange import Document, Exchange, event_in
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, RequestLimits
from harness.adapters.http.formats.ollama_chat import too_long
from harness.adapters.http.metered import MeteredAdapter, PricedRequest
from harness.errors import HarnessError, LinkError, MalformedError
from harness.events.stream import warn
from harness.runtime.account import AttemptAccount
from harness.text import one_line


@dataclass
class ProxiedRequest:
    """What became of one request for a model."""

    has_tools: bool
    asked: CappedRequest | None = None
    answered: bool = False
    answered_by: str | None = None
    truncated: bool = False
    fault: LinkError | None = None


class Gateway:
    """An ASGI application. It serves each upstream under `/<name>`, for one token and on one tab."""

    def __init__(
        self,
        upstreams: Mapping[str, MeteredAdapter],
        account: AttemptAccount,
        terms: RequestLimits,
        seconds: float,
    ) -> None:
        self.token = f"harness-{secrets.token_hex(24)}"
        self.passages: list[ProxiedRequest] = []
        self.stop: HarnessError | None = None
        """Why the gate turned a request away."""
        self._upstreams = upstreams
        self._account = account
        self._terms = terms
        self._seconds = seconds
        self._in_flight: set[asyncio.Task[None]] = set()
        self._last_busy = time.monotonic()
        self._warned: set[str] = set()

    def path_of(self, name: str) -> str:
        """It ends as the real base URL does, since some programs look at that."""
        return f"/{name}{urlsplit(self._upstreams[name].provider.base_url).path}"

    @property
    def idle_seconds(self) -> float:
        return 0 if self._in_flight else time.monotonic() - self._last_busy

    async def finish(self, grace: float) -> None:
        """End the token, and settle what is in flight: by its reply if that is in time, else as assumed."""
        self.token = secrets.token_hex()
        try:
            if self._in_flight and grace:
                await asyncio.wait(self._in_flight, timeout=grace)
        finally:
            for task in self._in_flight:
                task.cancel()
            await asyncio.gather(*self._in_flight, return_exceptions=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = Incoming(scope, receive)
        try:
            await self._serve(incoming, send)
        except ClientDisconnect:
            return
        except RefusedError as refused:
            if refused.status != 401 or any(keys_in(incoming)):  # some programs knock first
                self._warn(f"the gateway answered {refused.status}", str(refused))
            await refused.response(scope, receive, send)
        except Exception as error:
            self.stop = self._account.run.stop.set(error)

    async def _serve(self, incoming: Incoming, send: Send) -> None:
        self._check_token(incoming)
        name = incoming.scope["path"].removeprefix("/").partition("/")[0]
        if upstream := self._upstreams.get(name):
            path = incoming.scope["path"].removeprefix(self.path_of(name))
            posts = incoming.method == "POST"
            if incoming.method == "GET" and upstream.lookups and upstream.lookups.fullmatch(path):
                return await self._look_up(upstream, await onward(incoming, path), incoming, send)
            for api_format in upstream.wires:
                if posts and api_format.counting and api_format.counting.fullmatch(path):
                    return await self._look_up(upstream, await onward(incoming, path), incoming, send)
                if posts and api_format.paid.fullmatch(path):
                    return await self._meter(
                        upstream, api_format, await onward(incoming, path), incoming, send
                    )
        raise RefusedError(404, one_line(f"{incoming.method} {incoming.scope['path']} is not metered"))

    def _check_token(self, incoming: Incoming) -> None:
        if not any(secrets.compare_digest(key.encode(), self.token.encode()) for key in keys_in(incoming)):
            raise RefusedError(401, "the key is not this gateway's token")

    async def _look_up(
        self, upstream: MeteredAdapter, request: ProviderRequest, incoming: Incoming, send: Send
    ) -> None:
        try:
            exchange = await upstream.transport.look_up(request)
        except LinkError as error:
            raise refusal_for(error) from error
        await as_response(exchange)(incoming.scope, incoming.receive, send)

    async def _meter(
        self,
        upstream: MeteredAdapter,
        api_format: ApiFormat,
        request: ProviderRequest,
        incoming: Incoming,
        send: Send,
    ) -> None:
        body = parse_body(request.body or b"")
        original = dict(body)
        exchange = Exchange()
        started = False
        self.passages.append(passage := ProxiedRequest(has_tools="tools" in body or "tool_choice" in body))

        async def pass_on(lines: bytes) -> None:
            nonlocal started
            if not started:
                started = True
                headers = headers_of(exchange)
                raw = [(name.encode(), value.encode()) for name, value in headers.items()]
                await send({"type": "http.response.start", "status": exchange.status, "headers": raw})
            if b'"usage"' in lines:
                kept = (
                    x for x in lines.splitlines(True) if not api_format.hidden_from(original, event_in(x))
                )
                lines = b"".join(kept)
            await send({"type": "http.response.body", "body": lines, "more_body": True})

        async def buy() -> None:
            asked, offer = await self._price(upstream, api_format, request, body, passage)
            label = replace(self._account.label, model=offer.model_names[0])
            account = replace(
                self._account, label=replace(label, provider=label.provider or upstream.provider.name)
            )
            offer = await upstream.fit(api_format, body, asked, offer, account, self._seconds)
            receipt, reply = await upstream.send_metered(offer, exchange, account, self._seconds, pass_on)
            passage.answered = True
            passage.answered_by = receipt.model
            if not isinstance(reply, LinkError):
                passage.truncated = reply.truncated
            elif not isinstance(reply, MalformedError):  # that is a tool call
                passage.fault = reply
            if offer.room and receipt.usage and receipt.usage.output_tokens >= offer.room:
                passage.truncated = True  # Ollama's Responses route does not say so
                if offer.room < asked.demand.output_tokens:
                    passage.fault = too_long(f"the reply was stopped at the {offer.room:,} tokens left")

        try:
            await self._see_through(asyncio.create_task(buy()), exchange, incoming)
        except HarnessError as error:
            if isinstance(error, LinkError):
                passage.fault = error
            else:
                self.stop = error
            if started:
                return  # the connection drops, which is how a stream says that it broke
            raise refusal_for(error) from error
        if started:
            await send({"type": "http.response.body"})
        else:
            await as_response(exchange)(incoming.scope, incoming.receive, send)

    async def _price(
        self,
        upstream: MeteredAdapter,
        api_format: ApiFormat,
        request: ProviderRequest,
        body: Document,
        passage: ProxiedRequest,
    ) -> tuple[CappedRequest, PricedRequest]:
        upstream.transport.check_key()
        passage.asked = asked = api_format.bound(request.path, body, self._terms, upstream.provider)
        if asked.lowered_from:
            limits = f"from {asked.lowered_from:,} to {self._terms.output_limit:,} tokens"
            self._warn("output limit lowered", f"for {asked.model}, {limits}")
        offer = await upstream.price(api_format, request.path, body, asked)
        return asked, replace(offer, request=replace(request, body=offer.request.body))

    async def _see_through(
        self, purchase: asyncio.Task[None], exchange: Exchange, incoming: Incoming
    ) -> None:
        """A client that leaves is billed all the same, so a request that was sent is read to its end."""
        self._in_flight.add(purchase)
        left = asyncio.ensure_future(incoming.receive())
        left.add_done_callback(lambda _: exchange.sent or purchase.cancel())
        try:
            await asyncio.wait([purchase])
        finally:
            left.cancel()
            self._in_flight.discard(purchase)
            self._last_busy = time.monotonic()
        if purchase.cancelled():
            raise ClientDisconnect
        purchase.result()

    def _warn(self, event: str, detail: str) -> None:
        if detail not in self._warned:
            self._warned.add(detail)
            warn(event, role=self._account.label.role, detail=detail)
