"""The live panel at the foot of a terminal. It follows the run's events."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table

from harness.errors import LedgerError
from harness.events.stream import EventStream
from harness.ledger.accounts import Cap
from harness.ledger.database import Database
from harness.ledger.scope import Scope
from harness.reports.phrases import (
    describe_duration,
    describe_gain,
    describe_phase,
    describe_statuses,
    noting_unmetered,
)
from harness.reports.views.progress import Progress
from harness.reports.views.spend import count_unmetered
from harness.spend.gate import Gate
from harness.spend.money import dollars
from harness.text import clock_time, one_line

_REFRESH_SECONDS = 0.25
_MAX_LANES_LISTED = 8
_BAR_WIDTH = 40


@asynccontextmanager
async def live_panel(
    events: EventStream, gate: Gate, database: Database, run_id: str, rehearsal: bool
) -> AsyncIterator[None]:
    """Show the panel for as long as the block lasts, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    progress = Progress()
    started = time.monotonic()
    console = Console(stderr=True, markup=False, highlight=False)
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)

    async def keep_refreshing() -> None:
        with suppress(LedgerError, OSError):
            while True:
                elapsed = describe_duration(time.monotonic() - started)
                title = f"{'REHEARSAL' if rehearsal else 'Run'} {run_id}, {elapsed}"
                unmetered_calls = database.read(count_unmetered, Scope(run_id=run_id))
                grid = _grid(progress, gate.balance(), unmetered_calls, rehearsal)
                live.update(Panel(grid, title=title, title_align="left"), refresh=True)
                await asyncio.sleep(_REFRESH_SECONDS)

    live.start()
    refreshing = asyncio.create_task(keep_refreshing())
    try:
        with events.subscribe(progress.update):
            yield
    finally:
        refreshing.cancel()
        with suppress(OSError):  # the terminal may have closed, and the run's accounts must still be closed
            live.stop()


def _grid(progress: Progress, cap: Cap, unmetered_calls: int, rehearsal: bool) -> Table:
    """Return the panel's rows: the score, the money, the candidates, any waits and the lanes."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_row("Score", describe_gain(progress.baseline, progress.best))
    money = f"{dollars(cap.spent)} spent and {dollars(cap.held)} held, of {dollars(cap.limit)}"
    grid.add_row("Simulated" if rehearsal else "Money", noting_unmetered(money, unmetered_calls))
    grid.add_row("", ProgressBar(total=cap.limit or 1, completed=cap.spent + cap.held, width=_BAR_WIDTH))
    grid.add_row("Candidates", describe_statuses(progress.statuses))
    for wait in progress.waits.values():
        times = f"since {clock_time(wait.since)}, until {clock_time(wait.until)}"
        next_trial = f"next trial at {clock_time(wait.next_trial)}"
        grid.add_row("Waiting", f"for the {wait.role}, {times}; {next_trial}", style="yellow")
        grid.add_row("", one_line(wait.detail))
    if len(progress.lanes) <= _MAX_LANES_LISTED:
        for lane, event in progress.lanes.items():
            grid.add_row(f"Lane {lane}", describe_phase(event, progress.tools.get(lane)))
    else:
        phases = Counter(event.phase for event in progress.lanes.values())
        grid.add_row("Lanes", ", ".join(f"{count} {phase}" for phase, count in phases.most_common()))
    return grid
