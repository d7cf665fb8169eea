"""The gateway's ASGI application, which reserves and settles each request that a program makes to a model."""

import asyncio
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from harness.adapters.documents import Document
from harness.adapters.gateway.requests import keys_in, parse_body, to_provider_request
from harness.adapters.gateway.responses import RefusedError, StreamRelay, refusal_for, whole_response
from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, RequestLimits
from harness.adapters.http.formats.ollama_chat.reply import too_long_error
from harness.adapters.http.metered import MeteredAdapter, PricedRequest, SettledExchange
from harness.errors import BudgetExhaustedError, ContentRefusedError, HarnessError, LinkError, MalformedError
from harness.events.stream import warn
from harness.runtime.account import AttemptAccount
from harness.text import one_line


@dataclass
class ProxiedRequest:
    """The record of what became of one request for a model."""

    has_tools: bool
    asked: CappedRequest | None = None
    """What the request asked for. None if it was refused before that was known."""
    answered: bool = False
    """Whether a whole response came, even one with an error status."""
    answered_by: str | None = None
    truncated: bool = False
    fault: LinkError | None = None


@dataclass(frozen=True, kw_only=True)
class _PaidCall:
    """A request for a model, on its way through the gateway."""

    upstream: MeteredAdapter
    api_format: ApiFormat
    request: ProviderRequest
    body: Document
    """The request's parsed body, in which the limits are then set."""
    record: ProxiedRequest
    exchange: Exchange = field(default_factory=Exchange)


class Gateway:
    """An ASGI application that serves each upstream provider under `/<name>`.

    It takes one token as its key, and charges every request to one account.
    """

    def __init__(
        self,
        upstreams: Mapping[str, MeteredAdapter],
        account: AttemptAccount,
        limits: RequestLimits,
        seconds: float,
    ) -> None:
        """`seconds` is the deadline of each request."""
        self.token = f"harness-{secrets.token_hex(24)}"
        self.proxied_requests: list[ProxiedRequest] = []
        """Every request for a model so far, in the order of arrival."""
        self.stop: HarnessError | None = None
        """Why the gate turned a request away, if it did."""
        self._upstreams = upstreams
        self._account = account
        self._limits = limits
        self._seconds = seconds
        self._in_flight: set[asyncio.Task[None]] = set()
        self._last_busy = time.monotonic()
        self._warned: set[str] = set()

    def path_of(self, name: str) -> str:
        """Return an upstream's base path. It ends as the real base URL does, since some programs check."""
        return f"/{name}{urlsplit(self._upstreams[name].provider.base_url).path}"

    @property
    def idle_seconds(self) -> float:
        """How long no request for a model has been in flight."""
        return 0 if self._in_flight else time.monotonic() - self._last_busy

    async def finish(self, grace: float) -> None:
        """Revoke the token, and settle the requests in flight.

        One whose reply arrives within `grace` seconds is settled by that reply, and the rest as assumed.
        """
        self.token = secrets.token_hex()
        try:
            if self._in_flight and grace:
                await asyncio.wait(self._in_flight, timeout=grace)
        finally:
            for task in self._in_flight:
                task.cancel()
            await asyncio.gather(*self._in_flight, return_exceptions=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = Request(scope, receive)
        try:
            self._check_token(incoming)
            await self._route(incoming, send)
        except ClientDisconnect:
            return
        except RefusedError as refusal:
            # Some programs first try with no key at all, which is not worth a warning.
            if refusal.status != 401 or any(keys_in(incoming)):
                self._warn_once(f"the gateway answered {refusal.status}", str(refusal))
            await refusal.response(scope, receive, send)
        except Exception as error:
            self.stop = self._account.run.stop.set(error)

    def _check_token(self, incoming: Request) -> None:
        if not any(secrets.compare_digest(key.encode(), self.token.encode()) for key in keys_in(incoming)):
            raise RefusedError(401, "the key is not this gateway's token")

    async def _route(self, incoming: Request, send: Send) -> None:
        """Pass on a free request, meter a paid one, and refuse any other, since its cost is unknown."""
        full_path = incoming.scope["path"]
        name = full_path.removeprefix("/").partition("/")[0]
        if upstream := self._upstreams.get(name):
            path = full_path.removeprefix(self.path_of(name))
            if _is_free(upstream, incoming.method, path):
                await self._serve_free(incoming, send, upstream=upstream, path=path)
                return
            if api_format := _paid_format(upstream, incoming.method, path):
                request = await to_provider_request(incoming, path)
                await self._serve_paid(incoming, send, self._begin_call(upstream, api_format, request))
                return
        raise RefusedError(404, one_line(f"{incoming.method} {full_path} is not metered"))

    async def _serve_free(
        self, incoming: Request, send: Send, *, upstream: MeteredAdapter, path: str
    ) -> None:
        request = await to_provider_request(incoming, path)
        try:
            exchange = await upstream.client.send_free(request)
        except LinkError as error:
            raise refusal_for(error) from error
        await whole_response(exchange)(incoming.scope, incoming.receive, send)

    def _begin_call(
        self, upstream: MeteredAdapter, api_format: ApiFormat, request: ProviderRequest
    ) -> _PaidCall:
        body = parse_body(request.body or b"")
        record = ProxiedRequest(has_tools="tools" in body or "tool_choice" in body)
        self.proxied_requests.append(record)
        return _PaidCall(upstream=upstream, api_format=api_format, request=request, body=body, record=record)

    async def _serve_paid(self, incoming: Request, send: Send, call: _PaidCall) -> None:
        """Meter one request, and answer the program with the provider's response or with a refusal."""
        relay = _relay_for(call, send)
        try:
            await self._wait_for(asyncio.create_task(self._meter(call, relay)), call.exchange, incoming)
        except HarnessError as error:
            if isinstance(error, LinkError):
                call.record.fault = error
            else:
                self.stop = error
            if relay.started:
                return  # the connection drops, which is how a stream says that it broke
            raise refusal_for(error) from error
        if relay.started:
            await relay.end()
        else:
            await whole_response(call.exchange)(incoming.scope, incoming.receive, send)

    async def _meter(self, call: _PaidCall, relay: StreamRelay) -> None:
        """Cap, price, send and settle one request, and record how it went."""
        if isinstance(self.stop, BudgetExhaustedError):
            raise self.stop  # or a smaller request could keep the program going without the one it needed
        upstream = call.upstream
        upstream.client.check_key()
        capped = self._cap(call)
        output_tokens = capped.ceiling.output_tokens
        priced = await upstream.price(call.api_format, call.request.path, call.body, capped)
        # The path and headers stay the program's own, and only the body is ours.
        priced = replace(priced, request=replace(call.request, body=priced.request.body))
        account = self._account_for(upstream, priced)
        priced = await upstream.fit_to_context(
            priced,
            api_format=call.api_format,
            body=call.body,
            output_tokens=output_tokens,
            account=account,
            seconds=self._seconds,
        )
        settled = await upstream.send_metered(
            priced, call.exchange, account, seconds=self._seconds, relay=relay.forward
        )
        _record_reply(call.record, settled)
        _record_full_context(
            call.record, settled, room=priced.fitted_output_limit, wanted_tokens=output_tokens
        )

    def _cap(self, call: _PaidCall) -> CappedRequest:
        capped = call.api_format.cap_request(
            call.request.path, call.body, self._limits, call.upstream.provider
        )
        call.record.asked = capped
        if capped.lowered_from:
            change = f"from {capped.lowered_from:,} to {self._limits.output_limit:,} tokens"
            self._warn_once("output limit lowered", f"for {capped.model}, {change}")
        return capped

    def _account_for(self, upstream: MeteredAdapter, priced: PricedRequest) -> AttemptAccount:
        """Return the gateway's account, labelled with the model that this request names."""
        label = self._account.label
        label = replace(label, provider=label.provider or upstream.provider.name, model=priced.model_names[0])
        return replace(self._account, label=label)

    async def _wait_for(self, metering: asyncio.Task[None], exchange: Exchange, incoming: Request) -> None:
        """Wait for a request to be settled, and cancel it if the program leaves before it is sent.

        A program that leaves later is billed all the same, so the reply is then read to its end.
        """

        def cancel_if_unsent(_: object) -> None:
            if not exchange.possibly_sent:
                metering.cancel()

        self._in_flight.add(metering)
        disconnect = asyncio.ensure_future(incoming.receive())
        disconnect.add_done_callback(cancel_if_unsent)
        try:
            await asyncio.wait([metering])
        finally:
            disconnect.cancel()
            self._in_flight.discard(metering)
            self._last_busy = time.monotonic()
        if metering.cancelled():
            raise ClientDisconnect
        metering.result()

    def _warn_once(self, event: str, detail: str) -> None:
        if detail not in self._warned:
            self._warned.add(detail)
            warn(event, role=self._account.label.role, detail=detail)


def _is_free(upstream: MeteredAdapter, method: str, path: str) -> bool:
    if method == "GET":
        patterns = [upstream.free_paths]
    elif method == "POST":
        patterns = [api_format.token_count_paths for api_format in upstream.api_formats]
    else:
        return False
    return any(pattern.fullmatch(path) for pattern in patterns if pattern)


def _paid_format(upstream: MeteredAdapter, method: str, path: str) -> ApiFormat | None:
    """Return the format of a request that runs a model, or None for any other request."""
    for api_format in upstream.api_formats:
        if method == "POST" and api_format.paid_paths.fullmatch(path):
            return api_format
    return None


def _relay_for(call: _PaidCall, send: Send) -> StreamRelay:
    body_before_capping = dict(call.body)
    is_added_event = call.api_format.is_added_event

    def is_hidden(event: object) -> bool:
        return is_added_event is not None and is_added_event(body_before_capping, event)

    return StreamRelay(call.exchange, send, is_hidden)


def _record_reply(record: ProxiedRequest, settled: SettledExchange) -> None:
    record.answered = True
    record.answered_by = settled.billing.model
    if not isinstance(settled.reply, LinkError):
        record.truncated = settled.reply.truncated
        if settled.reply.refusal:
            record.fault = ContentRefusedError(settled.reply.refusal)
    elif not isinstance(settled.reply, MalformedError):  # that is a tool call, which is no fault in an agent
        record.fault = settled.reply


def _record_full_context(
    record: ProxiedRequest, settled: SettledExchange, *, room: int | None, wanted_tokens: int
) -> None:
    """Mark a reply as truncated if it used all of its room. Ollama's Responses route does not say so."""
    usage = settled.billing.usage
    if room and usage and usage.output_tokens >= room:
        record.truncated = True
        if room < wanted_tokens:
            record.fault = too_long_error(f"the reply was stopped at the {room:,} tokens left")
