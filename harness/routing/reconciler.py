"""Asking OpenRouter what the calls of unknown cost really cost, while their run goes on.

`harness reconcile` uses the same `CostLookup` for the calls of runs that have ended.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from harness.adapters.http.openrouter.adapter import OpenRouter
from harness.aio import cancelled_by, uninterrupted
from harness.errors import LinkError
from harness.events.stream import note
from harness.ledger import corrections
from harness.ledger.corrections import AssumedCall, Correction
from harness.routing.table import RouteTable
from harness.runtime.context import RunContext
from harness.spend.money import dollars, nanos

_MAX_CONCURRENT_LOOKUPS = 4
_FIRST_WAIT_SECONDS = 2
_LONGEST_WAIT_SECONDS = 300
# A record takes a moment to appear, so a last try asks again for a call that ended less than this long ago.
_RECENT_SECONDS = 3
_ASK_AGAIN_SECONDS = 1
# A last try ends after this long with no correction. For a while after that, no lane is kept for another.
_LAST_TRY_SECONDS = 5
_REST_SECONDS = 30


class CostLookup:
    """Asks for the true cost of assumed calls, a few at a time."""

    def __init__(self, table: RouteTable, adapters: Mapping[str, object]) -> None:
        self._table = table
        self._adapters = adapters
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT_LOOKUPS)

    def can_ask(self, call: AssumedCall) -> bool:
        return bool(call.generation_id) and self._adapter_for(call) is not None

    async def ask(self, call: AssumedCall) -> Correction | str:
        """Return the call's correction, or the reason why there is none."""
        adapter = self._adapter_for(call)
        if adapter is None:
            return "only OpenRouter can be asked"
        if not call.generation_id:
            return "it ended before OpenRouter gave it an id"
        try:
            async with self._slots:
                usd, (input_tokens, output_tokens) = await adapter.look_up_cost(call.generation_id)
        except LinkError as error:
            return str(error)
        return Correction(call=call, cost=nanos(usd), input_tokens=input_tokens, output_tokens=output_tokens)

    def _adapter_for(self, call: AssumedCall) -> OpenRouter | None:
        adapter = self._adapters.get(self._table.billing_provider(call.provider))
        return adapter if isinstance(adapter, OpenRouter) else None


@dataclass
class _OpenCall:
    """An assumed call that can be looked up. Its times are on the event loop's clock."""

    call: AssumedCall
    noticed_at: float
    due_at: float
    wait_seconds: float = _FIRST_WAIT_SECONDS


class Reconciler:
    """Corrects the assumed costs of one run: in the background, and at once when the gate needs the room."""

    def __init__(self, run: RunContext, table: RouteTable, adapters: Mapping[str, object]) -> None:
        self._run = run
        self._background_lookup = CostLookup(table, adapters)
        # With slots of its own, a last try does not queue behind look-ups that hang.
        self._prompt_lookup = CostLookup(table, adapters)
        self._now = asyncio.get_running_loop().time
        self._open: dict[int, _OpenCall] = {}
        self._has_news = asyncio.Event()
        self._interrupted = asyncio.Event()
        self._last_try_lock = asyncio.Lock()
        self._rests_until = 0.0
        run.stop.when_set(self._heed_stop)
        self._heed_stop()

    def wake(self) -> None:
        """Say that a call has just been settled as assumed."""
        self._has_news.set()

    def interrupt(self) -> None:
        """End any last try now, and make no other."""
        self._interrupted.set()

    async def keep_correcting(self) -> None:
        """Look up each open call, with backoff, until cancelled. With none open, this only sleeps."""
        try:
            while True:
                self._has_news.clear()
                due = [entry for entry in self._open_calls() if entry.due_at <= self._now()]
                async with asyncio.TaskGroup() as group:
                    for entry in due:
                        group.create_task(self._correct_or_back_off(entry))
                next_due = min((entry.due_at for entry in self._open.values()), default=None)
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(next_due):
                        await self._has_news.wait()
        except* Exception as errors:
            self._run.stop.set(errors.exceptions[0])

    async def last_try(self) -> None:
        """Look up every open call now. This is short if nothing can be had, and an interrupt ends it."""
        if self._interrupted.is_set() or not self._open_calls():
            return
        trying = await cancelled_by(self._interrupted, self._try_while_answered())
        if not trying.cancelled():
            trying.result()

    async def _try_while_answered(self) -> None:
        async with self._last_try_lock:
            if self._now() < self._rests_until:
                return
            try:
                async with asyncio.timeout(_LAST_TRY_SECONDS) as deadline:
                    await self._try_open_calls(deadline)
            except* TimeoutError:
                self._rests_until = self._now() + _REST_SECONDS
            except* Exception as errors:
                raise self._run.stop.set(errors.exceptions[0]) from None

    async def _try_open_calls(self, deadline: asyncio.Timeout) -> None:
        async def correct(entry: _OpenCall) -> None:
            while not await self._correct(entry.call, self._prompt_lookup):
                if self._now() >= entry.noticed_at + _RECENT_SECONDS:
                    return
                await asyncio.sleep(_ASK_AGAIN_SECONDS)
            if not deadline.expired():
                deadline.reschedule(self._now() + _LAST_TRY_SECONDS)

        async with asyncio.TaskGroup() as group:
            for entry in reversed(self._open_calls()):  # the oldest have been asked for most often
                group.create_task(correct(entry))

    def _open_calls(self) -> list[_OpenCall]:
        """Read from the ledger which calls are open, oldest first. That includes any from before a resume."""
        now = self._now()
        calls = self._run.database.read(corrections.assumed_calls, self._run.id)
        self._open = {
            call.id: self._open.get(call.id) or _OpenCall(call, now, due_at=now + _FIRST_WAIT_SECONDS)
            for call in calls
            if self._background_lookup.can_ask(call)
        }
        return list(self._open.values())

    async def _correct_or_back_off(self, entry: _OpenCall) -> None:
        if not await self._correct(entry.call, self._background_lookup):
            entry.wait_seconds = min(entry.wait_seconds * 2, _LONGEST_WAIT_SECONDS)
            entry.due_at = self._now() + entry.wait_seconds

    async def _correct(self, call: AssumedCall, lookup: CostLookup) -> bool:
        """Look up one call, and record its cost. Returns whether that could be done."""
        correction = await lookup.ask(call)
        if isinstance(correction, str):
            return False
        if await self._run.gate.correct(correction):
            amounts = {"assumed": dollars(call.cost_nanos), "billed": dollars(correction.cost)}
            note("an assumed cost was corrected", "", call=call.id, **amounts)
        self._open.pop(call.id, None)
        return True

    def _heed_stop(self) -> None:
        if self._run.stop.is_interrupted:
            self.interrupt()


@asynccontextmanager
async def reconciling(
    run: RunContext, table: RouteTable, adapters: Mapping[str, object]
) -> AsyncIterator[Reconciler]:
    """Correct the run's assumed costs for as long as the block lasts, and make a last try when it ends."""
    reconciler = Reconciler(run, table, adapters)
    run.gate.reconciler = reconciler
    background = asyncio.create_task(reconciler.keep_correcting())
    try:
        yield reconciler
    except asyncio.CancelledError:
        reconciler.interrupt()
        raise
    finally:
        run.gate.reconciler = None
        background.cancel()
        await uninterrupted(asyncio.wait([background]))
        await reconciler.last_try()
