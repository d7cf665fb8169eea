"""Starting a research run."""

import os
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from harness.api.records import Run, as_record
from harness.api.table import Table, contents_of
from harness.bounds import PATIENCE, WIDTH, Bounds
from harness.errors import ConfigError
from harness.paths import ledger_folder
from harness.planning import Wishes, carry_out_and_tell, plan_run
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
    routes, folder = contents_of(table) if table else None, ledger_folder(ledger, Path(task))
    bounds = Bounds(width, patience, generations, minutes)
    wishes = Wishes(Path(task), routes, budget_from(budget), bounds, rehearse, True, cluster)
    plan = replace(plan_run(wishes, folder, os.environ), heeds_signals=False)
    outcome = await carry_out_and_tell(plan, folder)
    if isinstance(outcome.stop, ConfigError):
        raise outcome.stop
    return as_record(outcome.summary)
