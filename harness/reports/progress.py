"""The live panel at the foot of a terminal. It follows the run's events."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table

from harness.errors import LedgerError
from harness.events.stream import EventStream
from harness.events.types import Event, PhaseStarted, SearchUpdated
from harness.ledger.accounts import Cap
from harness.ledger.candidates import CandidateStatus
from harness.reports.phrases import describe_fates, describe_gain
from harness.spend.gate import Gate
from harness.spend.money import dollars

_REFRESH_SECONDS = 0.25
_SHOWN_LANES = 8


@dataclass
class Progress:
    """Where a search stands, as its events tell it."""

    baseline: float | None = None
    best: float | None = None
    lanes: dict[int, PhaseStarted] = field(default_factory=dict)
    """The latest phase of each lane."""
    statuses: Counter[CandidateStatus] = field(default_factory=Counter)

    def update(self, event: Event) -> None:
        match event:
            case PhaseStarted(lane=int(lane)):
                self.lanes[lane] = event
            case SearchUpdated():
                self.baseline = event.baseline
                self.best = event.best
                self.statuses = Counter({CandidateStatus(name): n for name, n in event.statuses.items()})


def describe_phase(event: PhaseStarted) -> str:
    return f"generation {event.generation}: {event.phase}" if event.generation else event.phase


@asynccontextmanager
async def live_panel(events: EventStream, gate: Gate, run_id: str, rehearsal: bool) -> AsyncIterator[None]:
    """Show the panel for as long as the block lasts, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    progress = Progress()
    started = time.monotonic()
    console = Console(stderr=True, markup=False, highlight=False)
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)

    async def refresh() -> None:
        with suppress(LedgerError, OSError):
            while True:
                elapsed = timedelta(seconds=round(time.monotonic() - started))
                title = f"{'REHEARSAL' if rehearsal else 'Run'} {run_id}, {elapsed}"
                panel = Panel(_grid(progress, gate.balance(), rehearsal), title=title, title_align="left")
                live.update(panel, refresh=True)
                await asyncio.sleep(_REFRESH_SECONDS)

    live.start()
    refreshing = asyncio.create_task(refresh())
    try:
        with events.subscribe(progress.update):
            yield
    finally:
        refreshing.cancel()
        with suppress(OSError):  # the terminal may have closed, and the books must still be closed
            live.stop()


def _grid(progress: Progress, cap: Cap, rehearsal: bool) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_row("Score", describe_gain(progress.baseline, progress.best))
    money = f"{dollars(cap.spent)} spent and {dollars(cap.held)} held, of {dollars(cap.limit)}"
    grid.add_row("Simulated" if rehearsal else "Money", money)
    grid.add_row("", ProgressBar(cap.limit or 1, cap.spent + cap.held, width=40))
    grid.add_row("Candidates", describe_fates(progress.statuses))
    if len(progress.lanes) <= _SHOWN_LANES:
        for lane, event in progress.lanes.items():
            grid.add_row(f"Lane {lane}", describe_phase(event))
    else:
        phases = Counter(event.phase for event in progress.lanes.values())
        grid.add_row("Lanes", ", ".join(f"{count} {phase}" for phase, count in phases.most_common()))
    return grid
