"""The retry policy for one link of a chain.

| The attempt ended with | What follows |
|---|---|
| A transient error: 408, 429, 5xx, the network, a timeout, an empty reply | Wait, and try once more |
| A malformed reply | Ask once more at once, showing the model its reply and the error |
| Any other fault of the link | Give the link up |
| A bad request, which every link would refuse | Fail the whole call |
| No money, or a ledger that cannot be written | The error passes through, and the run stops |

The first two rows are counted apart, so a link gets at most three attempts for one call. Each attempt is
reserved and settled on its own. When a link is given up, `chain.py` moves on to the next.
"""

import random
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Generic

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from harness.adapters.links import Link
from harness.contracts.envelopes.base import AnswerT
from harness.errors import (
    BadRequestError,
    FailClosedError,
    FailureKind,
    LinkError,
    MalformedError,
    TransientError,
)
from harness.routing.call import CallState, RoleAnswer
from harness.routing.health import Health
from harness.stop import StopSignal

MAX_TRANSIENT_ERRORS = 2
MAX_MALFORMED_REPLIES = 2

Attempt = Callable[[CallState[AnswerT], Link, int], Awaitable[RoleAnswer[AnswerT]]]
"""Makes one attempt, given the call, the link and the attempt's number."""


class LinkRetry(Generic[AnswerT]):
    """The attempts that one call makes on one link."""

    def __init__(
        self,
        call: CallState[AnswerT],
        link: Link,
        *,
        health: Health,
        stop: StopSignal,
        backoff_seconds: float,
        max_transient_errors: int = MAX_TRANSIENT_ERRORS,
    ) -> None:
        self._call = call
        self._link = link
        self._health = health
        self._stop = stop
        self._backoff_seconds = backoff_seconds
        self._limits = {
            FailureKind.TRANSIENT: max_transient_errors,
            FailureKind.MALFORMED: MAX_MALFORMED_REPLIES,
        }
        # Malformed replies that were paid for before a crash still count.
        self._errors = Counter({FailureKind.MALFORMED: call.replayed_malformed[link]})
        self._last_error: LinkError | None = None

    async def run(self, attempt: Attempt[AnswerT]) -> RoleAnswer[AnswerT] | None:
        """Return the link's answer, or None if the link is given up."""
        if self._is_out_of_attempts():
            return None
        policy = AsyncRetrying(
            retry=retry_if_exception_type((TransientError, MalformedError)),
            after=self._count_error,
            stop=self._should_give_up,
            wait=self._seconds_to_wait,
            sleep=self._stop.sleep,
            reraise=True,
        )
        try:
            async for trial in policy:
                if self._should_defer():
                    self._defer()
                    break
                with trial:
                    return await attempt(self._call, self._link, trial.retry_state.attempt_number)
        except BadRequestError as error:
            message = f"the request for {self._call.contract.role} was refused"
            raise FailClosedError(message, self._call.failures) from error
        except LinkError:
            pass  # the attempt has recorded it
        return None

    def _count_error(self, state: RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, LinkError)
        self._last_error = error
        self._errors[error.kind] += 1

    def _is_out_of_attempts(self) -> bool:
        return any(self._errors[kind] >= limit for kind, limit in self._limits.items())

    def _should_give_up(self, _: RetryCallState) -> bool:
        """Give up when out of attempts, or when told to wait longer than a whole attempt may take."""
        error = self._last_error
        if isinstance(error, TransientError) and error.retry_after > self._call.route.timeout_seconds:
            return True
        return self._is_out_of_attempts()

    def _seconds_to_wait(self, state: RetryCallState) -> float:
        """The server's Retry-After, plus a backoff that grows with each attempt, plus jitter."""
        if not isinstance(self._last_error, TransientError):
            return 0
        backoff = self._backoff_seconds * (state.attempt_number + random.random())
        return self._last_error.retry_after + backoff

    def _should_defer(self) -> bool:
        """Whether other calls opened the link's circuit breaker while we waited, and a later link is left."""
        return (
            isinstance(self._last_error, TransientError)
            and self._health.fault(self._link) is not None
            and self._link != self._call.route.chain[-1]
            and self._link not in self._call.deferred_links
        )

    def _defer(self) -> None:
        """Keep the link's unused attempts, for the chain to use if every other link fails."""
        transient = FailureKind.TRANSIENT
        self._call.deferred_links[self._link] = self._limits[transient] - self._errors[transient]
