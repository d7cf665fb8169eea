"""The fallback policy: the order in which a call tries the links of its chain.

1. Links are tried in the table's order, except that slow ones go last.
2. A link is skipped if it has no key, shares a vendor with the author, or its circuit breaker is open. A call
   that can wait also skips it during a cool-down, which follows attempts that lost money.
3. Each link that is tried gets the attempts that `retry.py` allows. The first valid answer ends the call.
4. If none answers, `outage.py` waits for those whose faults may pass. A call that cannot wait tries the
   links that were put off for transient errors, as a last resort.
"""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

from harness.adapters.links import Link
from harness.contracts.envelopes.base import AnswerT
from harness.errors import Failure, FailureKind, NotSetUpError, TransientError
from harness.routing.attempt import AttemptRunner
from harness.routing.call import Accepted, CallState
from harness.routing.health import Health
from harness.routing.latency import Latency
from harness.routing.retry import MAX_TRANSIENT_ERRORS, LinkRetry
from harness.stop import StopSignal


@dataclass(frozen=True, kw_only=True)
class ChainWalker:
    """Takes a call down its chain until a link answers."""

    attempts: AttemptRunner
    health: Health
    latency: Latency
    stop: StopSignal
    backoff_seconds: float

    async def walk(self, call: CallState[AnswerT]) -> Accepted[AnswerT] | None:
        """Return the first valid answer. If there is none, `call` holds every failure."""
        async for link in self._slow_links_last(call):
            if link not in call.given_up and (answer := await self._try_unless_skipped(call, link)):
                return answer

        if call.is_worth_waiting or call.malformed_replies.total():
            return None
        # A circuit breaker is there to save requests. It should not be what ends a run.
        for link, attempts_left in call.deferred_links.items():
            if link not in call.given_up and (answer := await self._try(call, link, attempts_left)):
                return answer
        return None

    async def try_once(self, call: CallState[AnswerT], link: Link) -> Accepted[AnswerT] | None:
        """Try a link whatever its breaker says, and give it up at its first transient error."""
        return await self._try(call, link, max_transient_errors=1)

    def has_cooled_down(self, call: CallState[AnswerT], link: Link) -> bool:
        """Whether neither the call nor the link is sitting out after attempts that lost money."""
        cool_downs = (call.cool_down, self.health.cool_downs.get(link))
        return all(cool_down.is_over(self.backoff_seconds) for cool_down in cool_downs if cool_down)

    def hopeful_links(self, call: CallState[AnswerT]) -> Iterator[Link]:
        """Yield the links that the call may use, but for those known to have a fault that will not pass."""
        for link in call.route.chain:
            fault = self.health.fault(link)
            if call.allows(link) and link not in call.given_up and (fault is None or fault.may_pass):
                yield link

    async def _slow_links_last(self, call: CallState[AnswerT]) -> AsyncIterator[Link]:
        *earlier, last = call.route.chain
        limit = call.route.slow_seconds
        slow = []
        for link in earlier:
            if seconds := self.latency.seconds_if_slow(call.contract.role, link, limit):
                slow.append(link)
                detail = f"takes {seconds:.3g} s, over slow_seconds, {limit:g}"
                await self._skip(call, link, FailureKind.SLOW, detail)
            else:
                yield link
        for link in (last, *slow):
            yield link

    async def _try_unless_skipped(self, call: CallState[AnswerT], link: Link) -> Accepted[AnswerT] | None:
        await self.health.throttle_untried_link(link)
        fault = self.health.fault(link)
        if isinstance(fault, NotSetUpError):  # the ledger has that already
            call.failures.append(Failure(str(link), 0, fault.kind, str(fault)))
            return None
        if not call.allows(link):
            await self._skip(call, link, FailureKind.SAME_VENDOR, f"shares a vendor with {call.author}")
            return None
        if call.can_wait and (fault is None or fault.may_pass) and not self.has_cooled_down(call, link):
            fault = fault or TransientError("it is cooling down, after requests that were charged and lost")
            await self._skip(call, link, FailureKind.RESTING, str(fault))
            call.last_errors[link] = fault
            return None
        if fault is None:
            return await self._try(call, link, MAX_TRANSIENT_ERRORS)
        if self.health.claim_trial(link):
            return await self.try_once(call, link)
        await self._skip(call, link, FailureKind.RESTING, str(fault))
        call.last_errors[link] = fault
        if isinstance(fault, TransientError):
            call.deferred_links[link] = MAX_TRANSIENT_ERRORS
        return None

    async def _try(
        self, call: CallState[AnswerT], link: Link, max_transient_errors: int
    ) -> Accepted[AnswerT] | None:
        retry = LinkRetry(
            call,
            link,
            health=self.health,
            stop=self.stop,
            backoff_seconds=self.backoff_seconds,
            max_transient_errors=max_transient_errors,
        )
        return await retry.run(self.attempts.attempt)

    async def _skip(self, call: CallState[AnswerT], link: Link, kind: FailureKind, detail: str) -> None:
        await self.attempts.record(call, Failure(str(link), 0, kind, detail))
