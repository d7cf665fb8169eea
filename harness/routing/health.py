"""Circuit breakers: one for each link, and one for each provider's account.

A breaker opens when its link keeps failing, and calls then skip the link. After a rest, one call may try
it again. An answer closes the breaker, and each failed trial doubles the rest.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from harness.adapters.links import Link
from harness.errors import AccountError, LinkError, PromptTooLongError, TransientError, UnavailableError
from harness.routing.cool_down import CoolDown

_FAILURES_TO_OPEN = 3
_FIRST_CALLS = 4
_FIRST_REST_SECONDS = 30
_LONGEST_REST_SECONDS = 600


@dataclass
class _Breaker:
    failures: int = 0
    cause: LinkError | None = None
    """Set while the breaker is open."""
    rest_seconds: float = _FIRST_REST_SECONDS
    rests_until: float = 0


class Health:
    """The circuit breakers of one run."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._breakers: defaultdict[Link | str, _Breaker] = defaultdict(_Breaker)
        self.cool_downs: defaultdict[Link, CoolDown] = defaultdict(CoolDown)
        self._early_callers = Counter[Link]()
        self._heard_from: defaultdict[Link, asyncio.Event] = defaultdict(asyncio.Event)

    async def throttle_untried_link(self, link: Link) -> None:
        """Hold calls back from a link that may be dead. They reach it in batches that double each second."""
        heard_from = self._heard_from[link]
        if heard_from.is_set() or self.fault(link):
            return
        seconds = (self._early_callers[link] // _FIRST_CALLS).bit_length()
        self._early_callers[link] += 1
        if seconds:
            with suppress(TimeoutError):
                await asyncio.wait_for(heard_from.wait(), seconds)

    def fault(self, link: Link) -> LinkError | None:
        """The error that opened the breaker of this link or of its account. None if both are closed."""
        return next((breaker.cause for breaker in self._open_breakers(link)), None)

    def claim_trial(self, link: Link) -> bool:
        """Whether this caller may try a link whose breaker is open. One caller may, after each rest."""
        breakers = self._open_breakers(link)
        now = self._clock()
        if any(now < breaker.rests_until for breaker in breakers):
            return False
        for breaker in breakers:
            breaker.rest_seconds = min(breaker.rest_seconds * 2, _LONGEST_REST_SECONDS)
            breaker.rests_until = now + breaker.rest_seconds
        return True

    def answered(self, link: Link) -> None:
        """Note a reply, which closes the breakers."""
        self._heard_from[link].set()
        self.cool_downs.pop(link, None)
        self._breakers.pop(link, None)
        self._breakers.pop(link.provider, None)

    def failed(self, link: Link, error: LinkError) -> None:
        """Note a failed attempt. Three transient errors in a row open the breaker, or one that lasts."""
        if isinstance(error, TransientError):
            self._breakers[link].failures += 1
            if self._breakers[link].failures >= _FAILURES_TO_OPEN:
                self.open_breaker(link, error)
        elif isinstance(error, UnavailableError) and not isinstance(error, PromptTooLongError):
            self.open_breaker(link, error)

    def open_breaker(self, link: Link, cause: LinkError) -> None:
        """Open the link's breaker, or its provider's if the fault is with the account."""
        self._heard_from[link].set()
        breaker = self._breakers[link.provider if isinstance(cause, AccountError) else link]
        breaker.cause = cause
        breaker.rests_until = self._clock() + breaker.rest_seconds

    def _open_breakers(self, link: Link) -> list[_Breaker]:
        breakers = (self._breakers.get(link.provider), self._breakers.get(link))
        return [breaker for breaker in breakers if breaker and breaker.cause]
