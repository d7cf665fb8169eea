"""The order that every request keeps, ours or a CLI's: reserve, send, settle, and only then read it."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from harness.adapters.http.client import Listener, ProviderClient, ProviderRequest
from harness.adapters.http.exchange import Document, Exchange, name_at
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, ParsedReply, ReplyReader
from harness.adapters.links import Link, Provider
from harness.adapters.messages import ModelReply, ModelRequest
from harness.adapters.model_names import same_model
from harness.adapters.protocol import ProbeResult
from harness.errors import LinkError, UnavailableError
from harness.ledger.accounts import Basis, Settlement
from harness.runtime.account import AttemptAccount
from harness.spend.money import nanos
from harness.spend.prices import Rates


@dataclass(frozen=True)
class PricedRequest:
    """A request that is ready to send, with its price."""

    reader: ReplyReader
    request: ProviderRequest
    worst_case: Decimal
    rates: Callable[[int], Rates]
    """For a prompt of so many tokens."""
    model_names: tuple[str, ...]
    room: int | None = None
    """The output limit, where it was held to what the prompt leaves of the context."""

    def covers(self, model: str | None) -> bool:
        return model is None or any(same_model(model, name) for name in self.model_names)


class SettledExchange(NamedTuple):
    receipt: ParsedReply
    reply: ModelReply | LinkError


class MeteredAdapter(ABC):
    wires: Sequence[ApiFormat] = ()
    """Those that the gateway may pass on to it."""
    lookups: re.Pattern[str] | None = None
    """The paths that the gateway may GET from it, which cost nothing."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.transport = ProviderClient(provider, self.credentials())
        self._slots = asyncio.Semaphore(provider.max_concurrent)

    def credentials(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.provider.key}"} if self.provider.key else {}

    @abstractmethod
    async def probe(self, link: Link, image: bool = False) -> ProbeResult: ...

    async def price(
        self, api_format: ApiFormat, path: str, body: Document, bounded: CappedRequest
    ) -> PricedRequest:
        """For a request that somebody else wrote, in one of `wires`."""
        raise UnavailableError("the gateway does not speak its API")

    async def fit(
        self,
        api_format: ApiFormat,
        body: Document,
        asked: CappedRequest,
        offer: PricedRequest,
        account: AttemptAccount,
        seconds: float,
    ) -> PricedRequest:
        """Somebody else's request, made safe for a server that cuts prompts. Most refuse by themselves."""
        return offer

    @abstractmethod
    async def _offer(self, link: Link, query: ModelRequest) -> PricedRequest: ...

    def _receipt(self, offer: PricedRequest, exchange: Exchange) -> ParsedReply:
        return offer.reader.receipt(exchange)

    async def quote(self, link: Link, query: ModelRequest) -> int:
        self.transport.check_key()
        return nanos((await self._offer(link, query)).worst_case)

    async def complete(self, link: Link, query: ModelRequest, account: AttemptAccount) -> ModelReply:
        self.transport.check_key()
        bought = await self.send_metered(
            await self._offer(link, query), Exchange(), account, query.timeout_seconds
        )
        if isinstance(bought.reply, LinkError):
            raise bought.reply
        return bought.reply

    async def send_metered(
        self,
        offer: PricedRequest,
        exchange: Exchange,
        account: AttemptAccount,
        seconds: float,
        listener: Listener | None = None,
    ) -> SettledExchange:
        async with self._slots:
            hold = await account.reserve(nanos(offer.worst_case), offer.request.body or b"")
            try:
                await self.transport.send(exchange, offer.request, seconds, listener)
            finally:
                receipt = self._receipt(offer, exchange)
                reply = _read(offer, exchange, receipt)
                kept = reply.to_json() if account.step and isinstance(reply, ModelReply) else None
                await account.settle(hold, _settlement(offer, exchange, receipt), kept)
        return SettledExchange(receipt, reply)

    async def _note_unsent(self, offer: PricedRequest, account: AttemptAccount) -> None:
        """Put in the ledger an attempt that failed before its request could leave."""
        hold = await account.reserve(nanos(offer.worst_case), offer.request.body or b"")
        await account.settle(hold, _settlement(offer, Exchange(), ParsedReply()))

    async def aclose(self) -> None:
        await self.transport.aclose()


def _read(offer: PricedRequest, exchange: Exchange, receipt: ParsedReply) -> ModelReply | LinkError:
    if not exchange.refused and not offer.covers(receipt.model):
        return UnavailableError(f"answered as {receipt.model}, which is not in the chain")
    try:
        return replace(offer.reader.reply(exchange), model=receipt.model)
    except LinkError as fault:
        return fault


def _settlement(offer: PricedRequest, exchange: Exchange, receipt: ParsedReply) -> Settlement:
    basis: Basis
    if receipt.cost is not None:
        basis = "billed"
        cost = receipt.cost
    elif not exchange.sent or exchange.refused:
        basis = "released"
        cost = Decimal(0)
    elif receipt.usage and offer.covers(receipt.model):
        basis = "computed"
        cost = offer.rates(receipt.usage.input_tokens).cost(receipt.usage, receipt.extras)
    else:
        basis = "assumed"
        cost = offer.worst_case
    generation = receipt.generation_id or name_at(dict(exchange.headers), "x-generation-id")
    origin = (receipt.model, generation, exchange.status)
    return Settlement(basis, nanos(cost), receipt.usage, *origin, exchange.body or None)
