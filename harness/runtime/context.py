"""What every command that spends has in common: a run in the ledger, its gate, its log and its report."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.errors import (
    AwaitingApprovalError,
    BudgetExhaustedError,
    HarnessError,
    InterruptError,
    LedgerError,
    OverbilledError,
)
from harness.files import File, write_files
from harness.ledger import budgets, runs
from harness.ledger.runs import NewRun
from harness.ledger.store import Ledger
from harness.log import log, logging_to
from harness.reports.caps import describe_caps
from harness.reports.formats import leave_files, leave_missing_files
from harness.reports.summary import RunSummary, summarise
from harness.runtime.moved_tasks import follow_move
from harness.sandbox.scratch import remove_abandoned
from harness.spend.gate import Gate, as_stop

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
JOB_VARIABLE = "HARNESS_JOB"
"""The id that a background job's run is to have."""
_POLL_SECONDS = 0.25
_STATUSES: dict[type[HarnessError], runs.Status] = {
    BudgetExhaustedError: "budget_exhausted",
    AwaitingApprovalError: "awaiting_approval",
    InterruptError: "interrupted",
}

Work = Callable[[Gate], Awaitable[str]]
"""Gives the reason that it ended, if there is one to give."""


@dataclass(frozen=True)
class Outcome:
    summary: RunSummary
    stop: HarnessError | None
    """None if the run completed."""


async def run_session(
    ledger_folder: Path,
    new_run: NewRun,
    work: Work,
    on_signal: Callable[[Gate, int], None] | None = None,
    copies: Mapping[str, File] | None = None,
    heeds_signals: bool = True,
) -> Outcome:
    """However `work` ends, the books are closed and the report is written.

    `copies` are in the run's folder before the run is in the ledger, so that any run can be resumed.
    To be cancelled is to be interrupted: the calls in flight finish first.
    """
    holds = f"{new_run.book}:{new_run.task}" if new_run.kind == "research" else None
    chosen_id = new_run.resumes or os.environ.pop(JOB_VARIABLE, None)
    with Ledger(ledger_folder) as ledger, ExitStack() as stack:
        if holds:
            follow_move(ledger, Path(new_run.task))
        run_id = stack.enter_context(ledger.live_run(holds, chosen_id))
        leave_missing_files(ledger.folder)
        database = ledger.database
        folder = ledger.run_folder(run_id)
        remove_abandoned()
        ledger.check_room()
        try:
            write_files(folder, copies or {}, durably=True)
        except OSError as error:
            raise LedgerError(f"the ledger cannot be written: {error}") from error
        await database.transact(runs.start, run_id, new_run)
        gate = Gate(ledger, run_id)
        with logging_to(folder / "log.jsonl", run_id, new_run.book == "rehearsal"):
            caps = await database.transact(budgets.binding, run_id)
            log.info("ledger", folder=str(ledger.folder), caps=describe_caps(caps))
            working = asyncio.create_task(_guarded(work, gate))
            heed = partial(on_signal or partial(_drain_then_cancel, working), gate)
            with _handling_signals(heed) if heeds_signals else nullcontext():
                cancelled = await _wait_for(working, gate, heed)
            stop = min(gate.stops, key=_gravity, default=None)
            status = _status(stop)
            reason = str(stop or working.result())
            await database.transact(runs.finish, run_id, status, reason)
            log.debug("ended", status=status, detail=reason)
            summary = await database.transact(summarise, run_id)
            try:
                leave_files(ledger.folder, run_id)
            except (OSError, HarnessError) as error:
                log.warning("the report's files were not written; harness report shows it", detail=str(error))
        if cancelled:
            raise cancelled
        return Outcome(summary, stop)


async def _wait_for(
    working: asyncio.Task[str], gate: Gate, heed: Callable[[int], None]
) -> asyncio.CancelledError | None:
    cancelled = None
    heeded = 0
    while not working.done():
        try:
            await asyncio.wait([working], timeout=_POLL_SECONDS)
        except asyncio.CancelledError as error:
            cancelled = error
            heed(signal.SIGTERM)
        if not working.done() and gate.ledger.times_asked_to_stop(gate.run_id) > heeded:
            heeded += 1
            heed(signal.SIGTERM)
    return cancelled


async def _guarded(work: Work, gate: Gate) -> str:
    try:
        return await work(gate)
    except Exception as error:
        return str(gate.close(as_stop(error)))


def _drain_then_cancel(working: asyncio.Task[str], gate: Gate, _: int) -> None:
    if any(isinstance(cause, InterruptError) for cause in gate.stops):
        working.cancel()
    else:
        gate.close(InterruptError("interrupted"))
        log.warning("finishing the calls in flight; interrupt or stop again to end at once")


@contextmanager
def _handling_signals(handler: Callable[[int], None]) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    heeded = [n for n in _SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]  # nohup
    for number in heeded:
        loop.add_signal_handler(number, handler, number)
    try:
        yield
    finally:
        for number in heeded:
            loop.remove_signal_handler(number)


def _gravity(stop: HarnessError) -> int:
    """A fault found while draining matters more than the ordinary stop that began the drain."""
    order = (OverbilledError, HarnessError, InterruptError, AwaitingApprovalError, BudgetExhaustedError)
    return order.index(type(stop) if type(stop) in order else HarnessError)


def _status(stop: HarnessError | None) -> runs.Status:
    return _STATUSES.get(type(stop), "failed_closed") if stop else "completed"
