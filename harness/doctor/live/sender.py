"""Sending the live check's requests through the adapters that a run uses, as many at once as the cap allows.

The gate stops a run at the first request that cannot fit. Here a dear link must not keep the cheap ones from
being tried, so each request is quoted first, and one that cannot fit is never offered to the gate.
"""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.adapters.messages import ModelReply, ModelRequest
from harness.adapters.protocol import LinkAdapter
from harness.aio import ChangeSignal
from harness.doctor.live.plan import LiveRequest
from harness.doctor.live.result import LiveResult
from harness.doctor.live.round_trip import check_answer, second_turn
from harness.errors import (
    BudgetExhaustedError,
    ContentRefusedError,
    DeadlineError,
    Failure,
    HarnessError,
    LinkError,
    MalformedError,
    TransientError,
    UpstreamError,
)
from harness.ledger import runs, totals
from harness.ledger.accounts import CallLabel
from harness.routing.fixes import editable_table, fix_for
from harness.routing.table import RouteTable
from harness.runtime.account import AttemptAccount
from harness.runtime.context import RunContext
from harness.spend.gate import short_of

# These calls are far shorter than a role's own, so under its name they would skew its recent latency.
_LEDGER_ROLE = "doctor"
# An agent's shortest call is a turn and one more request, to hand in its answer or to title its session.
_AGENT_REQUESTS = 2
_RETRY_SECONDS = 1
_LONGEST_RETRY_SECONDS = 10


class LiveSender:
    """Sends requests on behalf of one run, and puts the result of each in `results`, by its step."""

    def __init__(
        self,
        run: RunContext,
        table: RouteTable,
        adapters: Mapping[str, LinkAdapter],
        results: dict[str, LiveResult],
    ) -> None:
        self._run = run
        self._table = table
        self._adapters = adapters
        self._results = results
        self._in_flight: dict[str, int] = {}
        """The most that each request under way can cost, by its step."""
        self._changes = ChangeSignal()

    async def send_all(self, requests: Sequence[LiveRequest]) -> None:
        """Start each request in turn, as soon as there is room for it under every cap."""
        async with asyncio.TaskGroup() as group:
            for request in requests:
                try:
                    await self._make_room(request, request.next_opening(), may_wait=True)
                except HarnessError as error:
                    self._results[request.call.step] = result_of_error(self._table, request, error)
                else:
                    group.create_task(self._send(request))

    async def _make_room(self, request: LiveRequest, body: ModelRequest, *, may_wait: bool) -> None:
        """Set the worst case of `body` aside. Raises `BudgetExhaustedError` if it does not fit."""
        self._run.stop.check()
        link = request.link
        step = request.call.step
        worst_case = await self._adapters[link.provider].quote(link, body)
        if request.is_agent:
            worst_case *= _AGENT_REQUESTS
        while True:
            changed = self._changes.next
            held_before = dict(self._in_flight)  # one that ends during the read below must still count
            cap = await self._run.gate.tightest_cap()
            held = sum(amount for other, amount in (held_before | self._in_flight).items() if other != step)
            if not worst_case or worst_case + held <= cap.left:
                self._in_flight[step] = worst_case
                return
            if worst_case > cap.left or not may_wait:
                raise short_of(cap, "its smallest call could cost", worst_case)
            await changed.wait()

    async def _send(self, request: LiveRequest) -> None:
        step = request.call.step
        try:
            result = await self._attempt_twice(request)
            if not request.is_unmetered:
                spend = await self._run.database.transact(totals.step_spend, self._run.id, step)
                result = replace(result, spend=spend if spend.calls else None)
            self._results[step] = result
        except HarnessError as error:
            self._run.stop.set(error)
        finally:
            del self._in_flight[step]
            self._changes.announce()

    async def _attempt_twice(self, request: LiveRequest) -> LiveResult:
        """Give a second attempt to a fault that a run would get past, if there is room for one."""
        first, error = await self._attempt(request, 1)
        if not error or not _is_worth_retrying(error):
            return first
        if isinstance(error, TransientError):
            await self._run.stop.sleep(max(error.retry_after, _RETRY_SECONDS))
        try:
            await self._make_room(request, request.next_opening(), may_wait=False)
        except HarnessError:
            return first
        second, _ = await self._attempt(request, 2)
        if second.works:
            note = f"at the second attempt, after: {first.detail}"
            return replace(second, detail="; ".join(filter(None, [second.detail, note])))
        return second if second.status == "failed" else first

    async def _attempt(self, request: LiveRequest, number: int) -> tuple[LiveResult, LinkError | None]:
        """Make one attempt. If the link fails, the call is made ready for another."""
        link = request.link
        call = request.call
        label = CallLabel(call.step, _LEDGER_ROLE, link.provider, link.model, number)
        # An agent chooses how many requests it makes, so it is held to what was set aside for it.
        call_cap = self._in_flight[call.step] if request.is_agent else None
        account = AttemptAccount(self._run, label, call_cap=call_cap or None)
        started = time.monotonic()
        reply = None
        has_ended = True
        try:
            opening = request.next_opening()
            reply = await self._adapters[link.provider].complete(link, opening, account)
            if request.has_tools and not (reply.refusal or reply.truncated):
                reply = await self._send_results(request, second_turn(opening, reply), account)
            if reply.refusal or not (reply.truncated or request.has_tools):
                call.read(link, reply)
            elif not reply.truncated:
                has_ended = check_answer(call, link, reply)
        except LinkError as error:
            seconds = time.monotonic() - started
            failure = Failure(str(link), number, error.kind, str(error))
            await self._run.database.transact(
                runs.record_failure, self._run.id, call.step, _LEDGER_ROLE, failure
            )
            await account.write_off(error.loss, str(error))
            call.learn_from(link, error, reply)
            return replace(result_of_error(self._table, request, error), seconds=seconds), error
        except HarnessError as error:
            result = result_of_error(self._table, request, error)
            if account.reservation_ids:
                result = replace(result, detail=f"stopped before it could answer: {result.detail}")
            return result, None

        notes = []
        if reply.truncated:
            limit = call.route.max_output_tokens
            notes.append(f"the request was accepted; the reply was cut off at the check's {limit:,} tokens")
        elif not has_ended:
            notes.append("it took a tool's result, and went on to another tool instead of finishing")
        elif request.has_tools:
            notes.append("it called a tool, took the result and finished")
        if reply.effort_ignored:
            notes.append(f"effort = {link.effort} had no effect")
        result = LiveResult(
            request=request,
            status="accepted" if reply.truncated or not has_ended else "answered",
            detail="; ".join(notes),
            model=reply.model,
            seconds=time.monotonic() - started,
        )
        return result, None

    async def _send_results(
        self, request: LiveRequest, body: ModelRequest, account: AttemptAccount
    ) -> ModelReply:
        """Send the second turn of a round trip, once there is room for it."""
        # Two that waited here while they held their first turn's room could wait on each other for ever.
        self._in_flight[request.call.step] = 0
        await self._make_room(request, body, may_wait=True)
        return await self._adapters[request.link.provider].complete(request.link, body, account)


def result_of_error(table: RouteTable, request: LiveRequest, error: HarnessError) -> LiveResult:
    """A link's own error means that it failed. Any other, such as a cap or an interrupt, left it untried."""
    if isinstance(error, LinkError):
        detail = f"its reply was not valid: {error}" if isinstance(error, MalformedError) else str(error)
        return LiveResult(request=request, status="failed", detail=detail, fix=_fix(table, request, error))
    if not isinstance(error, BudgetExhaustedError):
        return LiveResult(request=request, status="not_tried", detail=str(error))
    if error.cap_kind == "call":
        detail = "the agent needed more than the check sets aside for one"
        return LiveResult(
            request=request, status="not_tried", detail=detail, fix="try it with harness delegate"
        )
    fix = "raise the cap with harness budget set" if error.cap_kind == "standing" else "raise --budget"
    return LiveResult(request=request, status="not_tried", detail=str(error), fix=fix)


def _is_worth_retrying(error: LinkError) -> bool:
    if isinstance(error, DeadlineError) or error.retry_after > _LONGEST_RETRY_SECONDS:
        return False  # the user is waiting
    return isinstance(error, TransientError | MalformedError | UpstreamError)


def _fix(table: RouteTable, request: LiveRequest, error: LinkError) -> str:
    if isinstance(error, TransientError):
        return "try again in a few minutes, since this fault may pass"
    if isinstance(error, MalformedError | ContentRefusedError):
        return f"try again, and if it recurs, name another model in {editable_table(table)}"
    if isinstance(error, UpstreamError):
        return f"pin the link to another upstream in {editable_table(table)}"
    return fix_for(table, request.link, error)
