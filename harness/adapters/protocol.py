"""The interface that the dispatcher uses to reach a model, whatever the provider."""

from dataclasses import dataclass
from datetime import date
from typing import Protocol

from harness.adapters.links import Link
from harness.adapters.messages import ModelReply, ModelRequest
from harness.runtime.account import AttemptAccount
from harness.spend.prices import Rates


@dataclass(frozen=True)
class ProbeResult:
    """What a free check of a link found out about it."""

    rates: Rates | None = None
    context_tokens: int | None = None
    version: str | None = None
    effort_ignored: bool = False
    credit: int | None = None
    """What the key may still spend, in nano-dollars, if the provider says."""
    retires_on: date | None = None
    """The day on which the provider will withdraw the model, if it says."""
    is_deprecated: bool = False
    """Whether the price list marks the model as on its way out. The list gives no date."""
    takes_tools: bool = False
    """Only `doctor` fills this in, from `LinkAdapter.takes_tools`."""


class LinkAdapter(Protocol):
    """Reaches the models of one provider. Each method raises a `LinkError` if the link is at fault."""

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        """Check, at no cost, that the link could answer, with text or else with an image."""

    async def takes_tools(self, link: Link) -> bool:
        """Whether the link is known to take a request with tools."""

    async def quote(self, link: Link, request: ModelRequest) -> int:
        """Return the most that an attempt's first request can cost, in nano-dollars."""

    async def complete(self, link: Link, request: ModelRequest, account: AttemptAccount) -> ModelReply:
        """Make one attempt. Every request that it sends is reserved on `account` first, and settled after.

        The reply is kept on `account` before it is returned.
        """

    async def aclose(self) -> None:
        """Close the adapter's connections."""
