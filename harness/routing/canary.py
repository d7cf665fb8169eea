"""Canary requests, which find out for a fraction of a cent whether a link is worth a real request.

A request that times out or is cut off is charged at its worst case, and a free probe cannot tell that the
next one would be. So after such a loss, a link must answer a tiny request before it is sent another real one.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from harness.adapters.links import Link
from harness.adapters.messages import Message, ModelRequest, Text
from harness.adapters.protocol import LinkAdapter
from harness.errors import DeadlineError, EmptyReplyError, LinkError
from harness.ledger.accounts import CallLabel
from harness.runtime.account import AttemptAccount
from harness.runtime.context import RunContext

ROLE = "canary"
"""The role that the ledger puts these requests under."""

_LOSSES_IN_A_ROW = 2
_LONGEST_SECONDS = 60
_REQUEST = ModelRequest(
    system="This is a check that the service is up.",
    messages=[Message("user", [Text("Reply with the word OK.")])],
    max_output_tokens=16,
    timeout_seconds=_LONGEST_SECONDS,
)


class Canary:
    """Checks a doubtful link with a tiny paid request. One request answers for all who are waiting."""

    def __init__(self, run: RunContext, adapters: Mapping[str, LinkAdapter]) -> None:
        """Watch the links of the HTTP providers in `adapters`."""
        self._run = run
        self._adapters = adapters
        self._losses = Counter[str]()
        """How many requests in a row each provider has lost money on."""
        self._doubted_at: dict[str, float] = {}
        """When each provider last fell silent, or added to a run of losses."""
        self._answered_at: dict[Link, float] = {}
        self._last_fault: dict[Link, tuple[float, LinkError]] = {}
        self._locks: defaultdict[Link, asyncio.Lock] = defaultdict(asyncio.Lock)

    def answered(self, link: Link) -> None:
        """Note that the link gave a whole reply."""
        self._answered_at[link] = time.monotonic()
        self._losses.pop(link.provider, None)

    def lost_money(self, link: Link, error: LinkError) -> None:
        """Note that an attempt was charged for, and ended with a fault that may pass."""
        self._losses[link.provider] += 1
        if isinstance(error, DeadlineError) or self._losses[link.provider] >= _LOSSES_IN_A_ROW:
            self._doubted_at[link.provider] = time.monotonic()

    async def check(self, link: Link, timeout_seconds: float) -> None:
        """Return if a real request may go to the link. Otherwise raise the fault that the canary met."""
        if not self._is_in_doubt(link):
            return
        asked_at = time.monotonic()
        async with self._locks[link]:
            if not self._is_in_doubt(link):
                return
            if link not in self._last_fault or self._last_fault[link][0] < asked_at:
                fault = await self._run.stop.unless_interrupted(self._send(link, timeout_seconds))
                if fault is None:
                    self._answered_at[link] = time.monotonic()
                    return
                self._last_fault[link] = (time.monotonic(), fault)
            raise self._last_fault[link][1]

    def _is_in_doubt(self, link: Link) -> bool:
        """Whether the link has given no reply since its provider came into doubt."""
        doubted_at = self._doubted_at.get(link.provider, 0)
        return link.provider in self._adapters and doubted_at > self._answered_at.get(link, 0)

    async def _send(self, link: Link, timeout_seconds: float) -> LinkError | None:
        """Send the tiny request, and return its fault if that shows the link to be away."""
        request = replace(_REQUEST, timeout_seconds=min(timeout_seconds, _LONGEST_SECONDS))
        account = AttemptAccount(self._run, CallLabel(ROLE, ROLE, link.provider, link.model, 1))
        try:
            await self._adapters[link.provider].complete(replace(link, effort=None), request, account)
        except LinkError as error:
            await account.write_off(error.loss, str(error))
            # So small a request may be refused, or leave no room for a word. Either way, the link is there.
            if error.may_pass and not isinstance(error, EmptyReplyError):
                return error
        return None
