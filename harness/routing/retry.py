"""The retry policy for one link of a chain.

A **link** is one model at one provider, and a role's **chain** is its links in order. A **call** is one
question to a role, and an **attempt** is one try at it on one link.

| The attempt ended with | What follows |
|---|---|
| A transient error: 408, 429, 5xx, the network, a timeout, an empty reply | Pause, and try once more |
| A malformed reply | Ask once more at once, showing the model its reply and the error |
| A 400 from one of the hosts behind OpenRouter | Pause, and try without that host, up to twice more |
| A refusal of the content, or any other fault of the link | Give the link up |
| A bad request, which every link would refuse | Fail the whole call |
| No money, or a ledger that cannot be written | The error passes through, and the run stops |

Each of the first three rows has its own count. Each attempt is reserved and settled on its own.

Two things end the attempts early. The server may ask for a longer pause than the call allows. Or, during a
pause, other calls may open the link's circuit breaker (see `health.py`). The link is then **deferred**,
unless it is the chain's last: its unused attempts are kept until every other link has failed.

When a link gives no answer, `chain.py` moves on to the next. When none is left, `outage.py` waits for those
whose faults may pass.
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
    FailureKind,
    LinkError,
    MalformedError,
    RequestRefusedError,
    TransientError,
    UpstreamError,
)
from harness.routing.call import Accepted, CallState
from harness.routing.health import Health
from harness.stop import StopSignal

MAX_TRANSIENT_ERRORS = 2
MAX_MALFORMED_REPLIES = 2
MAX_UPSTREAM_ERRORS = 3
_RETRIED = (TransientError, MalformedError, UpstreamError)

Attempt = Callable[[CallState[AnswerT], Link, int], Awaitable[Accepted[AnswerT]]]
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
            FailureKind.UPSTREAM: MAX_UPSTREAM_ERRORS,
        }
        # Malformed replies count over the whole call, through an outage or a resume.
        self._errors = Counter({FailureKind.MALFORMED: call.malformed_replies[link]})
        self._last_error: LinkError | None = None

    async def run(self, attempt: Attempt[AnswerT]) -> Accepted[AnswerT] | None:
        """Return the link's answer, or None if the link is given up."""
        if self._is_out_of_attempts():
            self._call.given_up.add(self._link)
            return None
        try:
            try:
                # Nearly every call ends here, and setting a policy up would add a tenth to its CPU.
                return await attempt(self._call, self._link, 1)
            except _RETRIED as error:
                return await self._retry(attempt, error)
        except BadRequestError as error:
            message = f"the request for {self._call.contract.role} was refused"
            raise RequestRefusedError(message, self._call.failures) from error
        except LinkError as error:  # the attempt has recorded it
            if not error.may_pass:
                self._call.given_up.add(self._link)
        return None

    async def _retry(self, attempt: Attempt[AnswerT], first_error: LinkError) -> Accepted[AnswerT] | None:
        policy = AsyncRetrying(
            retry=retry_if_exception_type(_RETRIED),
            after=self._count_error,
            stop=self._should_give_up,
            wait=self._seconds_to_wait,
            sleep=self._stop.sleep,
            reraise=True,
        )
        async for trial in policy:
            if self._should_defer():
                self._defer()
                break
            with trial:
                number = trial.retry_state.attempt_number
                if number == 1:
                    raise first_error
                return await attempt(self._call, self._link, number)
        return None

    def _count_error(self, state: RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, LinkError)
        self._last_error = error
        self._errors[error.kind] += 1

    def _is_out_of_attempts(self) -> bool:
        return any(self._errors[kind] >= limit for kind, limit in self._limits.items())

    def _should_give_up(self, _: RetryCallState) -> bool:
        """Give up when out of attempts, or when told to pause for longer than the call allows."""
        if self._last_error and self._last_error.retry_after > self._call.longest_pause:
            return True
        return self._is_out_of_attempts()

    def _seconds_to_wait(self, state: RetryCallState) -> float:
        """The server's Retry-After, plus a backoff that grows with each attempt, plus jitter."""
        if not isinstance(self._last_error, TransientError | UpstreamError):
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
