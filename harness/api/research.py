"""Research from Python: `run`, `resume` and `export`, each on the same code as its command."""

import os
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from harness.api.arguments import checked_id, paths_as_text
from harness.api.events import Callback, delivering_to
from harness.api.records import Run, run_record
from harness.api.table import Table, unwrap_table
from harness.errors import ConfigError
from harness.ledger.store import Ledger
from harness.paths import ledger_folder
from harness.research.config import RunOptions, configure_run, execute_run_with_notices
from harness.research.export.destination import Export, export_candidate
from harness.research.limits import WIDTH, SearchLimits
from harness.research.run import RunConfig
from harness.research.task.flags import task_options
from harness.runtime.ledger_choice import ledger_to_spend_from
from harness.schedule.resume import configure_resume_by_hand, find_research_run, outcome_if_completed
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
    edit: Sequence[str | os.PathLike[str]] = (),
    hide: Sequence[str | os.PathLike[str]] = (),
    include: Sequence[str | os.PathLike[str]] = (),
    read: Sequence[str | os.PathLike[str]] = (),
    gpu: bool = False,
    on_event: Callback | None = None,
) -> Run:
    """Run research on a task, as `harness run` does, and return the run's record.

    The arguments from `bench` to `gpu` are that command's flags of the same names. `on_event` is called
    with each `Event`, in order and on a thread of its own.
    The record's `status` says how it ended. Only bad input, or a task that is busy, raises.
    """
    routes = unwrap_table(table) if table else None
    folder = ledger_to_spend_from(ledger, Path(task), rehearse=rehearse)
    limits = SearchLimits(width=width, patience=patience, generations=generations, minutes=minutes)
    flags = {
        "bench": bench,
        "metric": metric,
        "maximize": maximize,
        "test": test,
        "goal": goal,
        "edit": paths_as_text(edit),
        "hide": paths_as_text(hide),
        "include": paths_as_text(include),
        "read": paths_as_text(read),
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
    return await _execute(configure_run(options, folder, read_environment(Path(task))), folder, on_event)


async def resume(
    run_id: str | None = None,
    *,
    budget: Decimal | float | str | None = None,
    table: Table | None = None,
    wait: float | None = None,
    cluster: str | None = None,
    ledger: str | os.PathLike[str] | None = None,
    on_event: Callback | None = None,
) -> Run:
    """Carry on a run that stopped, as `harness resume` does, paying for nothing twice.

    With no `run_id`, it is the latest that stopped early. `budget` is a new cap for the whole run, with what
    it has spent. It, `table`, `wait` and `cluster` default to the run's own.
    """
    cap = None if budget is None else budget_from(budget)
    routes = unwrap_table(table) if table else None
    wait_minutes = None if wait is None else check_wait(wait)
    with Ledger.existing(ledger_folder(ledger)) as store:
        stopped = find_research_run(store, checked_id(run_id, "run_id"))
        if completed := outcome_if_completed(store, stopped):
            return run_record(completed.summary)
        config = configure_resume_by_hand(
            store, stopped, budget=cap, routes=routes, cluster=cluster, wait_minutes=wait_minutes
        )
    return await _execute(config, store.folder, on_event)


def export(
    candidate: str | None = None,
    *,
    to: str | os.PathLike[str] | None = None,
    branch: str | None = None,
    patch: str | os.PathLike[str] | None = None,
    log: str | os.PathLike[str] | None = None,
    ledger: str | os.PathLike[str] | None = None,
) -> Export:
    """Write a candidate out, as `harness export` does. Give one of `to`, `branch`, `patch` and `log`.

    `candidate` is a candidate's id, or a run's for its best. The default is the latest task's best.
    """
    if not isinstance(branch, str | None):
        raise ConfigError(f"branch takes the name of a new branch, and not {type(branch).__name__}")
    return export_candidate(
        ledger_folder(ledger),
        checked_id(candidate, "best_candidate"),
        to=None if to is None else Path(to),
        branch=branch,
        patch=None if patch is None else Path(patch),
        log=None if log is None else Path(log),
    )


async def _execute(config: RunConfig, folder: Path, on_event: Callback | None) -> Run:
    async with delivering_to(on_event) as observer:
        # Signals belong to the program that called us.
        config = replace(config, heeds_signals=False, observer=observer)
        outcome = await execute_run_with_notices(config, folder)
    if isinstance(outcome.stop, ConfigError):
        raise outcome.stop
    return run_record(outcome.summary)
