"""The order that every HTTP adapter keeps: reserve, send, settle, and only then read the answer."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from harness.adapters.base import Link, Provider, Query, Reply
from harness.adapters.model_names import same_model
from harness.adapters.transport import Exchange, Transport
from harness.errors import UnavailableError
from harness.ledger.accounts import Basis, Settlement, Usage
from harness.spend.gate import Tab
from harness.spend.money import nanos
from harness.spend.prices import Rates
from harness.text import one_line


@dataclass(frozen=True)
class Offer:
    """A request that is ready to send, with its price."""

    path: str
    body: bytes
    worst_case: Decimal
    rates: Callable[[int], Rates]
    """For a prompt of so many tokens."""
    model_names: tuple[str, ...]

    def covers(self, model: str | None) -> bool:
        return model is None or any(same_model(model, name) for name in self.model_names)


@dataclass(frozen=True)
class Receipt:
    """What a reply says about itself."""

    usage: Usage | None = None
    cost: Decimal | None = None
    model: str | None = None
    generation_id: str | None = None


class MeteredAdapter(ABC):
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._transport = Transport(provider)
        self._slots = asyncio.Semaphore(provider.max_concurrent)

    @abstractmethod
    async def probe(self, link: Link) -> None: ...

    @abstractmethod
    async def _offer(self, link: Link, query: Query) -> Offer: ...

    @abstractmethod
    def _receipt(self, exchange: Exchange) -> Receipt:
        """Never raises: a garbled reply must still be settled."""

    @abstractmethod
    def _reply(self, exchange: Exchange) -> Reply: ...

    async def quote(self, link: Link, query: Query) -> int:
        return nanos((await self._offer(link, query)).worst_case)

    async def complete(self, link: Link, query: Query, tab: Tab) -> Reply:
        self._transport.check_key()
        offer, exchange = await self._offer(link, query), Exchange()
        async with self._slots:
            hold = await tab.reserve(nanos(offer.worst_case), offer.body)
            try:
                await self._transport.send(exchange, "POST", offer.path, offer.body, query.timeout_seconds)
            finally:
                receipt = self._receipt(exchange)
                await tab.gate.settle(hold, _settlement(offer, exchange, receipt))
        if not exchange.refused and not offer.covers(receipt.model):
            raise UnavailableError(f"answered as {one_line(receipt.model or '')}, which is not in the chain")
        return self._reply(exchange)

    async def aclose(self) -> None:
        await self._transport.aclose()


def _settlement(offer: Offer, exchange: Exchange, receipt: Receipt) -> Settlement:
    basis: Basis
    if receipt.cost is not None:
        basis, cost = "billed", receipt.cost
    elif not exchange.sent or exchange.refused:
        basis, cost = "released", Decimal(0)
    elif receipt.usage and offer.covers(receipt.model):
        basis, cost = "computed", offer.rates(receipt.usage.input_tokens).cost(receipt.usage)
    else:
        basis, cost = "assumed", offer.worst_case
    origin = (receipt.model, receipt.generation_id, exchange.status)
    return Settlement(basis, nanos(cost), receipt.usage, *origin, exchange.body or None)
