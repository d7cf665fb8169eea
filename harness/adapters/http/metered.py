"""The base of every HTTP adapter: reserve a request's worst case, send it, and settle what it cost.

Our own requests and those that come through the gateway all go through `MeteredAdapter.send_metered`.
"""

import asyncio
import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

from harness.adapters.documents import Document
from harness.adapters.http.client import ProviderClient, ProviderRequest
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats.base import ApiFormat, CappedRequest
from harness.adapters.http.formats.conversation_size import counted_tokens
from harness.adapters.http.formats.reading import BillingInfo, ReplyReader
from harness.adapters.http.progress import Relay, ReplyProgress
from harness.adapters.links import Link, Provider
from harness.adapters.messages import AssistantTurn, ModelReply, ModelRequest, ToolCall
from harness.adapters.model_names import same_model
from harness.adapters.protocol import ProbeResult
from harness.errors import LinkError, TransientError, UnavailableError
from harness.ledger.accounts import Basis, Settlement
from harness.runtime.account import AttemptAccount
from harness.spend.money import nanos
from harness.spend.prices import Rates


@dataclass(frozen=True, kw_only=True)
class PricedRequest:
    """A request that is ready to send, with its price and the reader for its reply."""

    request: ProviderRequest
    reader: ReplyReader
    worst_case: Decimal
    """The most that the request can cost, in USD."""
    rates: Callable[[int], Rates]
    """Gives the rates for a prompt of so many tokens."""
    model_names: tuple[str, ...]
    """The names of the model that was priced. The first is the one in the request."""
    fitted_output_limit: int | None = None
    """The output limit, where it was held to what the prompt leaves of the context."""
    with_tools: ModelRequest | None = None
    """Our own request, if it offers tools."""

    def is_priced_for(self, model: str | None) -> bool:
        """Whether the price holds for the model that answered. A reply that names none is trusted."""
        return model is None or any(same_model(model, name) for name in self.model_names)


@dataclass(frozen=True)
class SettledExchange:
    """The outcome of a request whose cost is in the ledger."""

    billing: BillingInfo
    reply: ModelReply | LinkError
    """The reply, or the error that says why it cannot be used."""
    broke_off: bool = False
    """Whether the connection failed after the reply's last word, and so perhaps before its usage."""


class MeteredAdapter(ABC):
    """Reaches the models of one HTTP provider. A subclass writes and prices requests; this sends them."""

    api_formats: Sequence[ApiFormat] = ()
    """The formats in which the gateway may pass on requests to this provider."""
    free_paths: re.Pattern[str] | None = None
    """The paths that cost nothing, and that the gateway may therefore GET."""
    sends_keep_alives = False
    """Whether the provider keeps a stream alive while its model is silent."""
    waives_early_errors = False
    """Whether the provider says that it bills no tokens for an error that comes before any output."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.client = ProviderClient(provider, self.credentials())
        self._slots = asyncio.Semaphore(provider.max_concurrent)

    def credentials(self) -> dict[str, str]:
        """Return the headers that carry the provider's key."""
        return {"authorization": f"Bearer {self.provider.key}"} if self.provider.key else {}

    @abstractmethod
    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        """Check, at no cost, that the link could answer, with text or else with an image."""

    @abstractmethod
    async def _prepare(self, link: Link, request: ModelRequest) -> PricedRequest:
        """Write one of our own requests in the provider's format, and price it."""

    async def takes_tools(self, link: Link) -> bool:
        """Whether the link is known to take a request with tools."""
        return self.provider.tools

    async def quote(self, link: Link, request: ModelRequest) -> int:
        """Return the most that the request can cost, in nano-dollars."""
        self.client.check_key()
        priced = await self._prepare(link, request)
        return nanos(priced.worst_case)

    async def complete(self, link: Link, request: ModelRequest, account: AttemptAccount) -> ModelReply:
        """Send one of our own requests, and return its reply or raise a `LinkError`."""
        self.client.check_key()
        settled = await self._send_own(link, request, account)
        if isinstance(settled.reply, LinkError):
            raise settled.reply
        return settled.reply

    async def price(
        self, api_format: ApiFormat, path: str, body: Document, capped: CappedRequest
    ) -> PricedRequest:
        """Price a request that is already written and capped, such as one from the gateway."""
        raise UnavailableError("the gateway does not speak its API")

    async def fit_to_context(
        self,
        priced: PricedRequest,
        *,
        api_format: ApiFormat,
        body: Document,
        output_tokens: int,
        account: AttemptAccount,
        seconds: float,
    ) -> PricedRequest:
        """Make a request from the gateway safe for a server that cuts long prompts without saying so.

        Most servers refuse a prompt that is too long, so by default there is nothing to do.
        """
        return priced

    async def send_metered(
        self,
        priced: PricedRequest,
        exchange: Exchange,
        account: AttemptAccount,
        *,
        seconds: float,
        stall_seconds: float | None = math.inf,
        relay: Relay | None = None,
    ) -> SettledExchange:
        """Reserve, send and settle one request. It is settled however the sending ends."""
        async with self._slots:
            reservation = await account.reserve(nanos(priced.worst_case), priced.request.body or b"")
            progress = ReplyProgress(
                priced.reader,
                on_generation_id=partial(account.note_generation, reservation),
                stall_seconds=stall_seconds,
                sends_keep_alives=self.sends_keep_alives,
                relay=relay,
            )
            failure = None
            try:
                await self.client.send(priced.request, exchange, seconds=seconds, listener=progress)
            except TransientError as error:
                failure = error
            finally:
                billing = self._read_billing(priced, exchange)
                reply = self._read_reply(priced, exchange, billing)
                settlement = self._settlement(priced, exchange, billing, progress.generation_id)
                if isinstance(reply, ModelReply) and reply.turn and priced.with_tools:
                    turn = replace(
                        self._turn_without_key(reply.turn),
                        tokens=counted_tokens(priced.with_tools, billing.usage),
                        request_id=reservation.id,
                        reserved=nanos(priced.worst_case),
                        cost=settlement.cost,
                    )
                    reply = replace(reply, turn=turn)
                stored_reply = reply.to_json() if account.step and isinstance(reply, ModelReply) else None
                await account.settle(reservation, settlement, stored_reply)
        # A reply that reached its end is paid for, and is not asked for again. A relay passes the break on.
        if failure and (relay or not isinstance(reply, ModelReply)):
            raise failure
        return SettledExchange(billing, reply, broke_off=failure is not None)

    async def aclose(self) -> None:
        await self.client.aclose()

    async def _send_own(self, link: Link, request: ModelRequest, account: AttemptAccount) -> SettledExchange:
        priced = await self._prepare(link, request)
        if request.tools:
            priced = replace(priced, reader=priced.reader.with_tools(), with_tools=request)
        stall_seconds = math.inf if request.wants_image else request.stall_seconds  # an image is not streamed
        return await self.send_metered(
            priced, Exchange(), account, seconds=request.timeout_seconds, stall_seconds=stall_seconds
        )

    def _read_billing(self, priced: PricedRequest, exchange: Exchange) -> BillingInfo:
        """Read what the response says of its cost. A subclass may adjust that, and must never raise."""
        return priced.reader.read_billing(exchange)

    async def _record_unsent(self, priced: PricedRequest, account: AttemptAccount) -> None:
        """Put in the ledger an attempt that failed before its request could leave."""
        reservation = await account.reserve(nanos(priced.worst_case), priced.request.body or b"")
        await account.settle(reservation, Settlement("released", 0))

    def _read_reply(
        self, priced: PricedRequest, exchange: Exchange, billing: BillingInfo
    ) -> ModelReply | LinkError:
        """Read the reply. An error is returned and not raised, since the request must be settled first."""
        if not exchange.refused and not priced.is_priced_for(billing.model):
            return UnavailableError(f"answered as {billing.model}, which is not in the chain")
        try:
            reply = priced.reader.read_reply(exchange)
        except LinkError as error:
            return error
        # A stream may hold the key in pieces, which show only once they are joined.
        return replace(
            reply,
            text=self._without_key(reply.text),
            refusal=reply.refusal and self._without_key(reply.refusal),
            model=billing.model,
        )

    def _turn_without_key(self, turn: AssistantTurn) -> AssistantTurn:
        """Return a turn as plain JSON that can be stored and sent, with the key taken out."""
        calls = [(call.id, call.name, call.arguments) for call in turn.calls]
        text = json.dumps([calls, turn.native], ensure_ascii=False, default=float)
        # This joins the halves of a surrogate pair that came in two events, and replaces any lone half.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        calls, native = json.loads(self._without_key(text), parse_constant=lambda _: None)
        return replace(turn, calls=[ToolCall(*call) for call in calls], native=native)

    def _without_key(self, text: str) -> str:
        return self.client.without_key(text.encode()).decode()

    def _settlement(
        self, priced: PricedRequest, exchange: Exchange, billing: BillingInfo, first_id: str | None
    ) -> Settlement:
        basis, cost = self._cost(priced, exchange, billing)
        return Settlement(
            basis=basis,
            cost=nanos(cost),
            usage=billing.usage,
            answered_by=billing.model,
            generation_id=billing.generation_id or first_id,
            http_status=exchange.status,
            reply=exchange.body or None,
        )

    def _cost(self, priced: PricedRequest, exchange: Exchange, billing: BillingInfo) -> tuple[Basis, Decimal]:
        """Decide what to charge, in USD, from the best evidence that there is."""
        if billing.cost is not None:
            return "billed", billing.cost
        if not exchange.possibly_sent or exchange.refused:
            return "released", Decimal(0)
        if billing.usage and priced.is_priced_for(billing.model):
            rates = priced.rates(billing.usage.input_tokens)
            return "computed", rates.cost(billing.usage, billing.extras)
        if billing.failed_before_output and self.waives_early_errors:
            fees = priced.rates(0).request  # a search that has run may still be billed
            return ("assumed", fees) if fees else ("released", Decimal(0))
        return "assumed", priced.worst_case
