"""The waiting policy: what a call does when every link of its role is away.

A link is away when its fault may pass, such as a 503, a broken connection or spent credit.

1. The calls that wait for the same links share one `Outage`, and take turns.
2. A turn is a pause, and then one trial: a free probe of each link, and that call's own request to each
   link that passes. The pause doubles up to five minutes, and is never shorter than a Retry-After.
3. When a link answers, the outage is over, and the other calls go down their chains again.
4. When a trial fails at the time limit, they all fail closed. But if the role has been answering other calls,
   the fault is with this one, and only its candidate is lost.

A 403 or 404, or an upstream's 400, is not waited for. But in a run that has been working, it gets a few
more tries within a quarter of a minute before it is believed.

A call only ever waits for links of its own chain that it may use, so waiting never changes who judges.
An engineer's call waits only if it has paid for turns, or for as long as no other engineer works. In that
case the time limit counts from the last answer of any other engineer, since the run had one until then.
"""

import asyncio
import math
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from itertools import count

from harness.adapters.links import Link
from harness.adapters.protocol import LinkAdapter
from harness.contracts.envelopes.base import AnswerT
from harness.errors import FailClosedError, Failure, LinkError, NoValidAnswerError, UnavailableError
from harness.events.stream import emit
from harness.events.types import WaitEnded, Waiting, WaitOutcome
from harness.ledger import waits
from harness.routing.call import Accepted, CallState
from harness.routing.chain import ChainWalker
from harness.runtime.context import RunContext

_LONGEST_PAUSE_SECONDS = 300
_SUSPENDED_SECONDS = 5
_SECOND_CHANCES = 3
# A call that fails again after this many outages were ended by other calls is itself the fault.
_RECOVERIES_MISSED = 3


@dataclass(kw_only=True)
class Outage:
    """A time in which none of some links of one role works. Its times are on the monotonic clock."""

    role: str
    deadline: float
    pause_seconds: float
    faults: dict[Link, LinkError] = field(default_factory=dict)
    """The latest fault of each link."""
    ready_at: dict[Link, float] = field(default_factory=dict)
    """When each link's Retry-After ends."""
    since: float = field(default_factory=time.time)
    """When it began, as a Unix time."""
    outcome: WaitOutcome | None = None
    """None while it lasts."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    answers_before: int
    """How many calls of the role had been answered when it began."""
    calls_waiting: int = 0
    row_id: int | None = None

    def note(self, link: Link, fault: LinkError) -> None:
        self.faults[link] = fault
        self.ready_at[link] = time.monotonic() + fault.retry_after

    @contextmanager
    def not_counting_beyond(self, seconds: float) -> Iterator[None]:
        """Move the deadline if the block takes far over `seconds`, since the machine was then suspended."""
        due_at = time.monotonic() + seconds
        yield
        overrun = time.monotonic() - due_at
        if overrun > _SUSPENDED_SECONDS:
            self.deadline += overrun

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    @property
    def failures(self) -> list[Failure]:
        return [Failure(str(link), 0, fault.kind, str(fault)) for link, fault in self.faults.items()]


class OutageWaiter:
    """Holds the calls of one run while their links are away."""

    def __init__(
        self,
        run: RunContext,
        adapters: Mapping[str, LinkAdapter],
        chain: ChainWalker,
        *,
        engineers: Collection[str],
        wait_minutes: float,
        backoff_seconds: float,
    ) -> None:
        self._run = run
        self._adapters = adapters
        self._chain = chain
        self._wait_minutes = wait_minutes
        self._backoff_seconds = backoff_seconds
        self._outages: dict[tuple[str, frozenset[Link]], Outage] = {}
        self._answers_by_role = Counter[str]()
        self._engineers_answered_at = dict.fromkeys(engineers, -math.inf)

    async def answer(self, call: CallState[AnswerT]) -> Accepted[AnswerT] | None:
        """Walk the call's chain, and wait whenever its links are away. None if none is left to wait for."""
        answer = await self._answer_through_outages(call)
        for number in range(_SECOND_CHANCES):
            if answer or not (call.can_wait and call.links_in_doubt and self._answers_by_role.total()):
                break
            await self._run.stop.sleep(2 * self._backoff_seconds * 2**number)
            answer = await self._second_chance(call)
        if answer:
            role = call.contract.role
            self._answers_by_role[role] += 1
            if role in self._engineers_answered_at:
                self._engineers_answered_at[role] = time.monotonic()
        return answer

    async def _second_chance(self, call: CallState[AnswerT]) -> Accepted[AnswerT] | None:
        for link in call.links_in_doubt:
            call.given_up.discard(link)
            call.ignored_upstreams.pop(link, None)
            if answer := await self._chain.try_once(call, link):
                return answer
        return await self._answer_through_outages(call) if call.is_worth_waiting else None

    async def _answer_through_outages(self, call: CallState[AnswerT]) -> Accepted[AnswerT] | None:
        deadline = time.monotonic() + self._wait_minutes * 60
        for recoveries_missed in count():
            if outage := self._known_outage(call):
                call.last_errors.update(outage.faults)
            elif answer := await self._chain.walk(call):
                return answer
            if not call.is_worth_waiting:
                break
            is_suspect = recoveries_missed >= _RECOVERIES_MISSED
            if is_suspect and time.monotonic() > deadline:
                raise _lost_call(call)

            call.has_waited = True
            async with self._joined(call) as outage:
                if answer := await self._wait_out(outage, call):
                    return answer
            if outage.outcome == "gave_up":
                call.failures.extend(outage.failures)
                if is_suspect or self._answers_by_role[outage.role] > outage.answers_before:
                    raise _lost_call(call)
                message = (
                    f"no link of the {outage.role} chain has worked for {self._wait_minutes:g} min (--wait)"
                )
                raise FailClosedError(message, call.latest_failures)
        return None

    def _known_outage(self, call: CallState[AnswerT]) -> Outage | None:
        """The outage that other calls have already found on all the links that this one could use."""
        if not self._outages:
            return None
        return self._outages.get((call.contract.role, frozenset(self._chain.hopeful_links(call))))

    @asynccontextmanager
    async def _joined(self, call: CallState[AnswerT]) -> AsyncIterator[Outage]:
        """Count the call among those that wait for its links. The first begins the outage."""
        key = (call.contract.role, frozenset(call.links_away))
        if key not in self._outages:
            self._outages[key] = self._new_outage(call)
        outage = self._outages[key]
        outage.calls_waiting += 1
        try:
            yield outage
        finally:
            outage.calls_waiting -= 1
            if not outage.calls_waiting:
                await self._end(outage, "stopped")

    def _new_outage(self, call: CallState[AnswerT]) -> Outage:
        outage = Outage(
            role=call.contract.role,
            deadline=time.monotonic() + self._wait_minutes * 60,
            pause_seconds=2 * self._backoff_seconds,
            answers_before=self._answers_by_role[call.contract.role],
        )
        for link in call.links_away:
            outage.note(link, call.last_errors[link])
        return outage

    async def _wait_out(self, outage: Outage, call: CallState[AnswerT]) -> Accepted[AnswerT] | None:
        """Take turns until the outage is over. Returns the call's answer, if its own trial got one."""
        while outage.outcome is None:
            async with outage.turn:
                if outage.outcome or (call.is_replaceable() and not call.has_work_to_lose):
                    break
                if answer := await self._take_turn(outage, call):
                    return answer
        return None

    async def _take_turn(self, outage: Outage, call: CallState[AnswerT]) -> Accepted[AnswerT] | None:
        await self._pause(outage)
        if outage.role in self._engineers_answered_at and not call.is_replaceable():
            self._count_from_other_engineers(outage)
        is_last_turn = not outage.seconds_left
        try:
            with outage.not_counting_beyond(call.route.timeout_seconds * len(outage.faults)):
                # A trial may meet silence, so a request to stop does not let it finish.
                answer = await self._run.stop.unless_interrupted(self._trial(outage, call, is_last_turn))
        except FailClosedError:
            if not self._run.stop.is_set:  # a link refused the request, so it is back
                await self._end(outage, "recovered")
            raise
        if answer or set(call.links_away) != set(outage.faults):
            faults = (call.last_errors[link] for link in outage.faults)
            is_gone = any(isinstance(fault, UnavailableError) and not fault.may_pass for fault in faults)
            await self._end(outage, "stopped" if is_gone and not answer else "recovered")
        elif is_last_turn:
            await self._end(outage, "gave_up")
        return answer

    def _count_from_other_engineers(self, outage: Outage) -> None:
        for engineer, answered_at in self._engineers_answered_at.items():
            if engineer != outage.role:
                outage.deadline = max(outage.deadline, answered_at + self._wait_minutes * 60)

    async def _pause(self, outage: Outage) -> None:
        """Say what is being waited for, and sleep until the next trial. A stop ends that at once."""
        self._run.stop.check()
        backoff = outage.pause_seconds * random.uniform(0.8, 1)
        retry_after = min(outage.ready_at.values()) - time.monotonic()
        seconds = min(max(backoff, retry_after), outage.seconds_left)
        outage.pause_seconds = min(2 * outage.pause_seconds, _LONGEST_PAUSE_SECONDS)
        await self._announce(outage, seconds)

        with outage.not_counting_beyond(seconds):
            await self._run.stop.sleep(seconds)
        self._run.stop.check()

    async def _trial(
        self, outage: Outage, call: CallState[AnswerT], is_last_turn: bool
    ) -> Accepted[AnswerT] | None:
        for link in call.links_away:
            is_ready = time.monotonic() >= outage.ready_at[link] and self._chain.has_cooled_down(call, link)
            if not (is_ready or is_last_turn):
                continue
            if fault := await self._passing_fault(link, call):
                outage.note(link, fault)
            elif answer := await self._chain.try_once(call, link):
                return answer
            elif link in call.links_away:
                outage.note(link, call.last_errors[link])
            else:
                break  # the link is back, and its fault is with this call alone
        return None

    async def _passing_fault(self, link: Link, call: CallState[AnswerT]) -> LinkError | None:
        """Probe the link for nothing. Only a real request is trusted to say that a fault will not pass."""
        try:
            await self._adapters[link.provider].probe(link, call.request.wants_image)
        except LinkError as fault:
            return fault if fault.may_pass else None
        return None

    async def _announce(self, outage: Outage, seconds_to_trial: float) -> None:
        now = time.time()
        until = now + outage.seconds_left
        cause = "; ".join(f"{failure.link}: {failure.detail}" for failure in outage.failures)
        database = self._run.database
        is_new = outage.row_id is None
        if outage.row_id is None:
            outage.row_id = await database.transact(
                waits.begin, self._run.id, role=outage.role, cause=cause, since=outage.since, until=until
            )
        else:
            await database.transact(waits.update, outage.row_id, cause=cause, until=until)
        emit(
            Waiting(
                wait=outage.row_id,
                role=outage.role,
                since=outage.since,
                until=until,
                next_trial=now + seconds_to_trial,
                is_new=is_new,
                detail=cause,
            )
        )

    async def _end(self, outage: Outage, outcome: WaitOutcome) -> None:
        if outage.outcome:
            return
        outage.outcome = outcome
        del self._outages[outage.role, frozenset(outage.faults)]
        if outage.row_id is not None:
            seconds = round(time.time() - outage.since)
            emit(WaitEnded(wait=outage.row_id, role=outage.role, outcome=outcome, seconds=seconds))
            await self._run.database.transact(waits.end, outage.row_id, outcome)


def _lost_call(call: CallState[AnswerT]) -> NoValidAnswerError:
    message = f"the {call.contract.role}'s links answer other requests, but never this one"
    return NoValidAnswerError(message, call.latest_failures)
