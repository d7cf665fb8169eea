"""`Event`, and passing a run's events to a callback of the user's.

The run only puts each event in a queue. A callback that is slow or raises can therefore neither hold up a
request nor keep one from being settled.
"""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal

from harness.errors import ConfigError, LedgerError
from harness.events import types
from harness.events.stream import warn
from harness.ledger.scope import Scope
from harness.reports.views.spend import count_unmetered
from harness.runtime.context import RunContext
from harness.runtime.workflow import Observer
from harness.spend.money import as_usd

EventKind = Literal["phase", "tool", "candidate", "search", "waiting", "ended", "message"]

_PUBLIC_FIELDS: dict[type[types.Event], tuple[EventKind, tuple[str, ...]]] = {
    types.PhaseStarted: ("phase", ("phase", "lane", "generation")),
    types.ToolStarted: ("tool", ("role", "turn", "tool")),
    types.CandidateFinished: ("candidate", ("candidate", "status", "score")),
    types.SearchUpdated: ("search", ("baseline", "best", "statuses")),
    types.Waiting: ("waiting", ("role", "since", "until")),
    types.RunEnded: ("ended", ("status",)),
}


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened in a run."""

    run_id: str
    at: datetime
    kind: EventKind
    level: types.Level
    """Every level but "debug" is also printed on stderr."""
    message: str
    """A few words for a person to read."""
    detail: str
    """A sentence or some output, which a model or a candidate may have written. It may be empty."""
    data: dict[str, Any]
    """The values that an event of this kind has. A "message" has none that a program may count on."""
    spent_usd: Decimal
    """What the run had spent by then."""
    unmetered_calls: int
    """How many calls it had made that `spent_usd` leaves out."""


Callback = Callable[[Event], object]


@asynccontextmanager
async def delivering_to(callback: Callback | None) -> AsyncIterator[Observer | None]:
    """Give an observer for a run, which passes its events on in order. The block ends after the last."""
    if callback is None:
        yield None
        return
    if not callable(callback):
        raise ConfigError(
            f"on_event must be a function that takes an event, and not {type(callback).__name__}"
        )
    delivery = _Delivery(callback)
    try:
        yield delivery.add
    except Exception:
        await delivery.finish()
        raise
    else:
        await delivery.finish()
    finally:
        delivery.abandon()  # after a cancellation, nobody waits for a slow callback


class _Delivery:
    """Calls one callback with each event in turn."""

    def __init__(self, callback: Callback) -> None:
        self._callback = callback
        self._queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="harness-events")
        self._has_warned = False
        self._spent = 0
        self._unmetered_calls = 0
        self._task = asyncio.create_task(self._deliver_all())

    def add(self, run: RunContext, event: types.Event) -> None:
        if type(event) not in _PUBLIC_FIELDS and event.level() == "debug":
            return
        with suppress(LedgerError):  # the run stops for that by itself
            self._spent = run.gate.balance().spent
            self._unmetered_calls = run.database.read(count_unmetered, Scope(run_id=run.id))
        self._queue.put_nowait(_public_event(event, run.id, as_usd(self._spent), self._unmetered_calls))

    async def finish(self) -> None:
        self._queue.put_nowait(None)
        await self._task

    def abandon(self) -> None:
        self._task.cancel()
        self._thread.shutdown(wait=False)

    async def _deliver_all(self) -> None:
        while event := await self._queue.get():
            try:
                result = await asyncio.wrap_future(self._thread.submit(self._call, event))
                if inspect.isawaitable(result):
                    await result
            except BaseException as error:  # even a sys.exit there must not end the loop under a paid call
                if self._task.cancelling():
                    raise
                if not self._has_warned:
                    self._has_warned = True
                    warn("on_event raised; the run goes on, and this is said once", detail=repr(error))

    def _call(self, event: Event) -> object:
        try:
            return self._callback(event)
        except StopIteration as error:  # which a future cannot hold
            raise RuntimeError("StopIteration") from error


def _public_event(event: types.Event, run_id: str, spent_usd: Decimal, unmetered_calls: int) -> Event:
    kind, names = _PUBLIC_FIELDS.get(type(event), ("message", ()))
    values = {name: getattr(event, name) for name in names} or event.highlights()
    return Event(
        run_id=run_id,
        at=datetime.now(UTC),
        kind=kind,
        level=event.level(),
        message=event.headline(),
        detail=getattr(event, "detail", ""),
        data={name: copy(value) for name, value in values.items()},
        spent_usd=spent_usd,
        unmetered_calls=unmetered_calls,
    )
