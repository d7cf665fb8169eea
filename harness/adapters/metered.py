"""The order that every request keeps, ours or a CLI's: reserve, send, settle, and only then read it."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from harness.adapters.base import Facts, Link, Provider, Query, Reply
from harness.adapters.exchange import Document, Exchange, name_at
from harness.adapters.model_names import same_model
from harness.adapters.transport import Listener, Request, Transport
from harness.adapters.wires.base import Bounded, Reader, Receipt, Wire
from harness.errors import LinkError, UnavailableError
from harness.ledger.accounts import Basis, Settlement
from harness.spend.gate import Tab
from harness.spend.money import nanos
from harness.spend.prices import Rates


@dataclass(frozen=True)
class Offer:
    """A request that is ready to send, with its price."""

    reader: Reader
    request: Request
    worst_case: Decimal
    rates: Callable[[int], Rates]
    """For a prompt of so many tokens."""
    model_names: tuple[str, ...]
    room: int | None = None
    """The output limit, where it was held to what the prompt leaves of the context."""

    def covers(self, model: str | None) -> bool:
        return model is None or any(same_model(model, name) for name in self.model_names)


class Purchase(NamedTuple):
    receipt: Receipt
    reply: Reply | LinkError


class MeteredAdapter(ABC):
    wires: Sequence[Wire] = ()
    """Those that the gateway may pass on to it."""
    lookups: re.Pattern[str] | None = None
    """The paths that the gateway may GET from it, which cost nothing."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.transport = Transport(provider, self.credentials())
        self._slots = asyncio.Semaphore(provider.max_concurrent)

    def credentials(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.provider.key}"} if self.provider.key else {}

    @abstractmethod
    async def probe(self, link: Link, image: bool = False) -> Facts: ...

    async def price(self, wire: Wire, path: str, body: Document, bounded: Bounded) -> Offer:
        """For a request that somebody else wrote, in one of `wires`."""
        raise UnavailableError("the gateway does not speak its API")

    async def fit(
        self, wire: Wire, body: Document, asked: Bounded, offer: Offer, tab: Tab, seconds: float
    ) -> Offer:
        """Somebody else's request, made safe for a server that cuts prompts. Most refuse by themselves."""
        return offer

    @abstractmethod
    async def _offer(self, link: Link, query: Query) -> Offer: ...

    def _receipt(self, offer: Offer, exchange: Exchange) -> Receipt:
        return offer.reader.receipt(exchange)

    async def quote(self, link: Link, query: Query) -> int:
        self.transport.check_key()
        return nanos((await self._offer(link, query)).worst_case)

    async def complete(self, link: Link, query: Query, tab: Tab) -> Reply:
        self.transport.check_key()
        if query.bundle:
            query = replace(query, stable=query.bundle + query.stable)
        bought = await self.buy(await self._offer(link, query), Exchange(), tab, query.timeout_seconds)
        if isinstance(bought.reply, LinkError):
            raise bought.reply
        return bought.reply

    async def buy(
        self, offer: Offer, exchange: Exchange, tab: Tab, seconds: float, listener: Listener | None = None
    ) -> Purchase:
        async with self._slots:
            hold = await tab.reserve(nanos(offer.worst_case), offer.request.body or b"")
            try:
                await self.transport.send(exchange, offer.request, seconds, listener)
            finally:
                receipt = self._receipt(offer, exchange)
                reply = _read(offer, exchange, receipt)
                # With the settlement, so that no crash can come between paying for a reply and having it.
                keep = (
                    partial(tab.keep, reply=reply.to_json())
                    if tab.step and isinstance(reply, Reply)
                    else None
                )
                await tab.gate.settle(hold, _settlement(offer, exchange, receipt), keep)
        return Purchase(receipt, reply)

    async def _note_unsent(self, offer: Offer, tab: Tab) -> None:
        """Put in the ledger an attempt that failed before its request could leave."""
        hold = await tab.reserve(nanos(offer.worst_case), offer.request.body or b"")
        await tab.gate.settle(hold, _settlement(offer, Exchange(), Receipt()))

    async def aclose(self) -> None:
        await self.transport.aclose()


def _read(offer: Offer, exchange: Exchange, receipt: Receipt) -> Reply | LinkError:
    if not exchange.refused and not offer.covers(receipt.model):
        return UnavailableError(f"answered as {receipt.model}, which is not in the chain")
    try:
        return replace(offer.reader.reply(exchange), model=receipt.model)
    except LinkError as fault:
        return fault


def _settlement(offer: Offer, exchange: Exchange, receipt: Receipt) -> Settlement:
    basis: Basis
    if receipt.cost is not None:
        basis, cost = "billed", receipt.cost
    elif not exchange.sent or exchange.refused:
        basis, cost = "released", Decimal(0)
    elif receipt.usage and offer.covers(receipt.model):
        basis, cost = "computed", offer.rates(receipt.usage.input_tokens).cost(receipt.usage, receipt.extras)
    else:
        basis, cost = "assumed", offer.worst_case
    generation = receipt.generation_id or name_at(dict(exchange.headers), "x-generation-id")
    origin = (receipt.model, generation, exchange.status)
    return Settlement(basis, nanos(cost), receipt.usage, *origin, exchange.body or None)
