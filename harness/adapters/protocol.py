"""What dispatch needs of any way to reach a model."""

from dataclasses import dataclass
from typing import Protocol

from harness.adapters.links import Link
from harness.adapters.messages import ModelReply, ModelRequest
from harness.runtime.account import AttemptAccount
from harness.spend.prices import Rates


@dataclass(frozen=True)
class ProbeResult:
    """What a probe learnt."""

    rates: Rates | None = None
    context_tokens: int | None = None
    version: str | None = None
    effort_ignored: bool = False


class LinkAdapter(Protocol):
    """Each method raises a `LinkError` where the fault lies with the link."""

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        """Check, at no cost, that the link could answer, with text or else with an image."""

    async def quote(self, link: Link, query: ModelRequest) -> int:
        """The most that an attempt's first request can cost, in nano-dollars."""

    async def complete(self, link: Link, query: ModelRequest, account: AttemptAccount) -> ModelReply:
        """Make one attempt. Every request that it sends is reserved on `tab` first, and settled after.

        The reply is kept on `tab` before it is returned.
        """

    async def aclose(self) -> None: ...
