"""`harness run` and `harness resume`: start a research run, or carry on one that stopped."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument, Option

from harness.cli import options
from harness.cli.background import research_to_background
from harness.cli.option_groups import option_group
from harness.cli.research_options import SearchFlags, TaskFlags
from harness.errors import TaskBusyError
from harness.text import say

if TYPE_CHECKING:
    from harness.runtime.workflow import Outcome


@option_group("search")
@option_group("task_flags")
def run(
    *,
    task: Annotated[
        Path | None,
        Argument(help="A task's folder. Default: the example, or with --bench, this folder."),
    ] = None,
    budget: Annotated[str, Option(metavar="USD", help="The most that this run may spend. Required.")] = "",
    search: SearchFlags,
    task_flags: TaskFlags,
    no_sandbox: options.NoSandboxOption = False,
    background: options.BackgroundOption = False,
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Improve a program, within a budget."""
    import asyncio

    from harness.research.config import RunOptions, configure_run, execute_run_with_notices
    from harness.runtime.ledger_choice import ledger_to_spend_from
    from harness.spend.money import parse_budget
    from harness.workspace.env_file import read_environment

    flags = task_flags.checked()
    if task is None and flags.describe_task:
        task = Path()
    folder = ledger_to_spend_from(ledger, task, rehearse=search.rehearse)
    if background:
        research_to_background(folder, as_json)
    run_options = RunOptions(
        task=task,
        routes=search.routes,
        budget=parse_budget(budget),
        limits=search.limits(),
        wait_minutes=search.wait,
        rehearse=search.rehearse,
        sandboxed=not no_sandbox,
        cluster=search.cluster,
        options=flags,
    )
    config = configure_run(run_options, folder, read_environment(task))
    outcome = asyncio.run(execute_run_with_notices(config, folder))
    _print_and_exit(outcome, folder, as_json=as_json)


def resume(
    run: Annotated[str | None, Argument(help="A run's id. Default: the latest that stopped early.")] = None,
    budget: Annotated[
        str | None, Option(metavar="USD", help="A new cap for the whole run, with what it has spent.")
    ] = None,
    routes: Annotated[
        str | None, Option(metavar="FILE|NAME", help="A route table, in place of the run's own copy.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS|none", help="A Dask scheduler, in place of the run's own.")
    ] = None,
    wait: options.ResumedWaitOption = None,
    background: options.BackgroundOption = False,
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Carry on a run that stopped, paying for nothing twice."""
    import asyncio

    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.research.config import execute_run_with_notices
    from harness.schedule.resume import (
        configure_resume_by_hand,
        find_research_run,
        outcome_if_completed,
        schedule_variables,
    )
    from harness.spend.money import parse_budget

    cap = None if budget is None else parse_budget(budget)
    with Ledger.existing(ledger_folder(ledger)) as store:
        run_row = find_research_run(store, run)
        if completed := outcome_if_completed(store, run_row):
            _print_and_exit(completed, store.folder, as_json=as_json)
        if background:
            if run_row.status == "running":
                raise TaskBusyError(f"run {run_row.id} is still running")
            research_to_background(store.folder, as_json, run_row.id)
        os.environ.update(schedule_variables(store, run_row))  # for what reads only this, such as Dask
        config = configure_resume_by_hand(
            store, run_row, budget=cap, routes=routes, cluster=cluster, wait_minutes=wait
        )
    outcome = asyncio.run(execute_run_with_notices(config, store.folder))
    _print_and_exit(outcome, store.folder, as_json=as_json)


def _print_and_exit(outcome: "Outcome[str]", ledger: Path, *, as_json: bool) -> NoReturn:
    from harness.reports.documents.run import run_result
    from harness.reports.formats import print_closing

    stop = outcome.stop
    if stop:
        say(str(stop))
    if as_json:
        print(json.dumps(run_result(outcome.summary)))
    elif outcome.summary.leaders:
        print(file=sys.stderr)
        print_closing(ledger, outcome.summary.run.id, sys.stdout)
    raise typer.Exit(stop.exit_code if stop else 0)
