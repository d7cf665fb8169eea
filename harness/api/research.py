"""Starting a research run."""

import os
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from harness.api.records import Run, as_record
from harness.api.table import Table, contents_of
from harness.errors import ConfigError
from harness.paths import ledger_folder
from harness.research.config import RunOptions, configure_run, execute_run_with_notices
from harness.research.limits import PATIENCE, WIDTH, SearchLimits
from harness.spend.money import budget_from


async def run(
    task: str | os.PathLike[str],
    *,
    budget: Decimal | float | str,
    table: Table | None = None,
    width: int = WIDTH,
    patience: int = PATIENCE,
    generations: int | None = None,
    minutes: float | None = None,
    rehearse: bool = False,
    cluster: str | None = None,
    ledger: str | os.PathLike[str] | None = None,
) -> Run:
    """As `harness run` does. How it ended is in `status`; only bad input, or a busy task, raises."""
    routes = contents_of(table) if table else None
    folder = ledger_folder(ledger, Path(task))
    limits = SearchLimits(width, patience, generations, minutes)
    wishes = RunOptions(Path(task), routes, budget_from(budget), limits, rehearse, True, cluster)
    plan = replace(configure_run(wishes, folder, os.environ), heeds_signals=False)
    outcome = await execute_run_with_notices(plan, folder)
    if isinstance(outcome.stop, ConfigError):
        raise outcome.stop
    return as_record(outcome.summary)
