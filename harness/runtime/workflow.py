"""Running a workflow from start to end: open its run, heed requests to stop, and close the books."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar

from harness.errors import (
    AwaitingApprovalError,
    BudgetExhaustedError,
    HarnessError,
    InterruptError,
    OverbilledError,
)
from harness.events.stream import emit, inform, warn
from harness.events.types import Event, RunEnded
from harness.files import File
from harness.ledger import budgets, runs
from harness.ledger.runs import NewRun
from harness.reports.caps import describe_caps
from harness.reports.formats import leave_files
from harness.reports.summary import RunSummary, summarise
from harness.runtime.context import RunContext, open_run

T = TypeVar("T")
Observer = Callable[[RunContext, Event], None]
"""Is told each of a run's events. It must neither wait nor raise."""

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_POLL_SECONDS = 0.25
_POLLS_PER_PULSE = 12
_STATUSES: dict[type[HarnessError], runs.Status] = {
    BudgetExhaustedError: "budget_exhausted",
    AwaitingApprovalError: "awaiting_approval",
    InterruptError: "interrupted",
}
# A fault that is found while calls finish matters more than the ordinary stop that came first.
_GRAVEST_FIRST = (OverbilledError, HarnessError, InterruptError, AwaitingApprovalError, BudgetExhaustedError)


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """How a run ended."""

    summary: RunSummary
    stop: HarnessError | None
    """Why it stopped early. None if it completed."""
    result: T | None
    """What the workflow returned. None if it raised."""


async def run_workflow(
    ledger_folder: Path,
    new_run: NewRun,
    workflow: Callable[[RunContext], Awaitable[T]],
    *,
    end_reason: Callable[[T], str] = lambda _: "",
    copies: Mapping[str, File] | None = None,
    on_signal: Callable[[RunContext, int], None] | None = None,
    heeds_signals: bool = True,
    observer: Observer | None = None,
) -> Outcome[T]:
    """Run `workflow` in a new or resumed run. However it ends, the books are closed and a report is written.

    `end_reason` puts the workflow's result into words for the ledger. By default, a first request to stop
    lets the calls in flight finish, and a second cancels them. `on_signal` replaces that. Cancelling this
    coroutine, or running `harness stop`, counts as SIGTERM.
    """
    async with open_run(ledger_folder, new_run, copies) as run, AsyncExitStack() as stack:
        if observer:
            stack.enter_context(run.events.subscribe(partial(observer, run)))
        caps = await run.database.transact(budgets.binding, run.id)
        inform("ledger", folder=str(run.ledger.folder), caps=describe_caps(caps))
        working = asyncio.create_task(_stop_on_error(workflow, run))
        handler = partial(on_signal or partial(_drain_then_cancel, working), run)
        with _handling_signals(handler) if heeds_signals else nullcontext():
            cancelled = await _wait_for(working, run, handler)

        result = None if working.cancelled() else working.result()
        stop = min(run.stop.causes, key=_gravity, default=None)
        if stop:
            summary = await _close_books(run, _STATUSES.get(type(stop), "failed_closed"), str(stop))
        else:
            summary = await _close_books(run, "completed", "" if result is None else end_reason(result))
    if cancelled:
        raise cancelled
    return Outcome(summary, stop, result)


async def _stop_on_error(workflow: Callable[[RunContext], Awaitable[T]], run: RunContext) -> T | None:
    try:
        return await workflow(run)
    except Exception as error:
        run.stop.set(error)
        return None


async def _wait_for(
    working: asyncio.Task[Any], run: RunContext, handler: Callable[[int], None]
) -> asyncio.CancelledError | None:
    """Wait until the workflow has ended. Returns the cancellation that came meanwhile, if one did."""
    status = run.ledger.status_files(run.id)
    cancelled = None
    stops_heeded = 0

    def heed_requests() -> None:
        nonlocal stops_heeded
        if run.stop.is_interrupted and not stops_heeded:
            # A signal is recorded as a request too, so that `harness stop` knows that it would be the second.
            with suppress(OSError):
                status.ask_to_stop()
                stops_heeded += 1
        if not working.done() and status.times_asked_to_stop() > stops_heeded:
            stops_heeded += 1
            handler(signal.SIGTERM)

    run.stop.before_each_check(heed_requests)  # or new calls could leave between two polls
    polls = count()
    while not working.done():
        if next(polls) % _POLLS_PER_PULSE == 0:
            status.note_pulse()
        try:
            await asyncio.wait([working], timeout=_POLL_SECONDS)
        except asyncio.CancelledError as error:
            cancelled = error
            handler(signal.SIGTERM)
        heed_requests()
    return cancelled


def _drain_then_cancel(working: asyncio.Task[Any], run: RunContext, _signal: int) -> None:
    if run.stop.is_interrupted:
        working.cancel()
    else:
        run.stop.set(InterruptError("interrupted"))
        warn("finishing the calls in flight; interrupt or stop again to end at once")


@contextmanager
def _handling_signals(handler: Callable[[int], None]) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    numbers = list(_STOP_SIGNALS)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under nohup
        numbers.remove(signal.SIGHUP)
    for number in numbers:
        loop.add_signal_handler(number, handler, number)
    try:
        yield
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)


def _gravity(cause: HarnessError) -> int:
    return _GRAVEST_FIRST.index(type(cause) if type(cause) in _GRAVEST_FIRST else HarnessError)


async def _close_books(run: RunContext, status: runs.Status, reason: str) -> RunSummary:
    await run.database.transact(runs.finish, run.id, status, reason)
    emit(RunEnded(status=status, detail=reason))
    summary = await run.database.transact(summarise, run.id)
    try:
        leave_files(run.ledger.folder, run.id)
    except (OSError, HarnessError) as error:
        warn("the report's files were not written; harness report shows it", detail=str(error))
    return summary
