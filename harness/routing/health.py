"""Circuit breakers: one for each link, and one for each provider's account."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from harness.adapters.links import Link
from harness.errors import AccountError, LinkError, PromptTooLongError, TransientError, UnavailableError

_FAILURES_TO_OPEN = 3
_FIRST_CALLS = 4
_FIRST_REST_SECONDS = 30
_LONGEST_REST_SECONDS = 600


@dataclass
class _Breaker:
    failures: int = 0
    cause: LinkError | None = None
    """Set while it is open."""
    rest: float = _FIRST_REST_SECONDS
    until: float = 0


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._breakers: defaultdict[Link | str, _Breaker] = defaultdict(_Breaker)
        self._callers = Counter[Link]()
        self._known: defaultdict[Link, asyncio.Event] = defaultdict(asyncio.Event)

    async def wait_for_first_word(self, link: Link) -> None:
        """Calls reach an untried link in batches that double each second, since it may be dead."""
        if (known := self._known[link]).is_set() or self.fault(link):
            return
        seconds = (self._callers[link] // _FIRST_CALLS).bit_length()
        self._callers[link] += 1
        if seconds:
            with suppress(TimeoutError):
                await asyncio.wait_for(known.wait(), seconds)

    def fault(self, link: Link) -> LinkError | None:
        """Why the link is resting, if it is."""
        return next((breaker.cause for breaker in self._open(link)), None)

    def take_probe(self, link: Link) -> bool:
        """Whether this caller may try a resting link. One may, after each rest, and rests double."""
        breakers = self._open(link)
        now = self._clock()
        if any(now < breaker.until for breaker in breakers):
            return False
        for breaker in breakers:
            breaker.rest = min(breaker.rest * 2, _LONGEST_REST_SECONDS)
            breaker.until = now + breaker.rest
        return True

    def answered(self, link: Link) -> None:
        self._known[link].set()
        self._breakers.pop(link, None)
        self._breakers.pop(link.provider, None)

    def failed(self, link: Link, error: LinkError) -> None:
        if isinstance(error, TransientError):
            self._breakers[link].failures += 1
            if self._breakers[link].failures >= _FAILURES_TO_OPEN:
                self.rest(link, error)
        elif isinstance(error, UnavailableError) and not isinstance(error, PromptTooLongError):
            self.rest(link, error)

    def rest(self, link: Link, cause: LinkError) -> None:
        self._known[link].set()
        breaker = self._breakers[link.provider if isinstance(cause, AccountError) else link]
        breaker.cause = cause
        breaker.until = self._clock() + breaker.rest

    def _open(self, link: Link) -> list[_Breaker]:
        return [
            breaker for key in (link.provider, link) if (breaker := self._breakers.get(key)) and breaker.cause
        ]
