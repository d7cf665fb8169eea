"""The live panel at the foot of a terminal."""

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
from harness.ledger.accounts import Cap
from harness.ledger.candidates import CandidateStatus
from harness.reports.phrases import describe_fates, describe_gain
from harness.spend.gate import Gate
from harness.spend.money import dollars

_REFRESH_SECONDS = 0.25
_SHOWN_LANES = 8


@dataclass
class Progress:
    run_id: str
    rehearsal: bool
    baseline: float | None = None
    best: float | None = None
    lanes: dict[int, str] = field(default_factory=dict)
    fates: Counter[CandidateStatus] = field(default_factory=Counter)
    started: float = field(default_factory=time.monotonic)


@asynccontextmanager
async def showing(progress: Progress, gate: Gate) -> AsyncIterator[None]:
    async def refresh(live: Live) -> None:
        with suppress(LedgerError, OSError):
            while True:
                live.update(_panel(progress, gate.balance()), refresh=True)
                await asyncio.sleep(_REFRESH_SECONDS)

    if not sys.stderr.isatty():
        yield
        return
    console = Console(stderr=True, markup=False, highlight=False)
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
    live.start()
    refreshing = asyncio.create_task(refresh(live))
    try:
        yield
    finally:
        refreshing.cancel()
        with suppress(OSError):  # the terminal may have closed, and the books must still be closed
            live.stop()


def _panel(progress: Progress, cap: Cap) -> Panel:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_row("Score", describe_gain(progress.baseline, progress.best))
    money = f"{dollars(cap.spent)} spent and {dollars(cap.held)} held, of {dollars(cap.limit)}"
    grid.add_row("Simulated" if progress.rehearsal else "Money", money)
    grid.add_row("", ProgressBar(cap.limit or 1, cap.spent + cap.held, width=40))
    grid.add_row("Candidates", describe_fates(progress.fates))
    if len(progress.lanes) <= _SHOWN_LANES:
        for lane, doing in progress.lanes.items():
            grid.add_row(f"Lane {lane}", doing)
    else:
        phases = Counter(doing.split()[-1] for doing in progress.lanes.values())
        grid.add_row("Lanes", ", ".join(f"{count} {phase}" for phase, count in phases.most_common()))
    elapsed = timedelta(seconds=round(time.monotonic() - progress.started))
    title = f"{'REHEARSAL' if progress.rehearsal else 'Run'} {progress.run_id}, {elapsed}"
    return Panel(grid, title=title, title_align="left")
