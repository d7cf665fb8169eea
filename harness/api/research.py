"""`harness.run`, which starts a research run from Python."""

import os
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from harness.api.records import Run, run_record
from harness.api.table import Table, unwrap_table
from harness.errors import ConfigError
from harness.paths import ledger_folder
from harness.research.config import RunOptions, configure_run, execute_run_with_notices
from harness.research.limits import WIDTH, SearchLimits
from harness.research.task.flags import task_options
from harness.spend.money import budget_from
from harness.times import RESEARCH_WAIT_MINUTES, check_wait
from harness.workspace.env_file import read_environment


async def run(
    task: str | os.PathLike[str],
    *,
    budget: Decimal | float | str,
    table: Table | None = None,
    width: int = WIDTH,
    patience: int | None = None,
    generations: int | None = None,
    minutes: float | None = None,
    wait: float = RESEARCH_WAIT_MINUTES,
    rehearse: bool = False,
    cluster: str | None = None,
    ledger: str | os.PathLike[str] | None = None,
    bench: str | Sequence[str] | None = None,
    metric: str | None = None,
    maximize: bool | None = None,
    test: str | Sequence[str] | None = None,
    goal: str | None = None,
    edit: Sequence[str] = (),
    hide: Sequence[str] = (),
    include: Sequence[str] = (),
    read: Sequence[str] = (),
    gpu: bool = False,
) -> Run:
    """Run research on a task, as `harness run` does, and return the run's record.

    The arguments from `bench` on are that command's flags of the same names.
    The record's `status` says how it ended. Only bad input, or a task that is busy, raises.
    """
    routes = unwrap_table(table) if table else None
    folder = ledger_folder(ledger, Path(task))
    limits = SearchLimits(width=width, patience=patience, generations=generations, minutes=minutes)
    flags = {
        "bench": bench,
        "metric": metric,
        "maximize": maximize,
        "test": test,
        "goal": goal,
        "edit": edit,
        "hide": hide,
        "include": include,
        "read": read,
        "gpu": gpu,
    }
    options = RunOptions(
        task=Path(task),
        routes=routes,
        budget=budget_from(budget),
        limits=limits,
        wait_minutes=check_wait(wait),
        rehearse=rehearse,
        sandboxed=True,
        cluster=cluster,
        options=task_options(flags),
    )
    # Signals belong to the program that called us.
    config = replace(configure_run(options, folder, read_environment(Path(task))), heeds_signals=False)
    outcome = await execute_run_with_notices(config, folder)
    if isinstance(outcome.stop, ConfigError):
        raise outcome.stop
    return run_record(outcome.summary)
