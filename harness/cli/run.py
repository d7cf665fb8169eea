"""harness run and harness resume"""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument, Option

from harness.cli import options
from harness.errors import ConfigError
from harness.research.limits import PATIENCE, WIDTH, SearchLimits
from harness.text import say

if TYPE_CHECKING:
    from harness.runtime.workflow import Outcome


def run(
    task: Annotated[Path | None, Argument(help="A folder with a task.toml. Default: the example.")] = None,
    budget: Annotated[str, Option(metavar="USD", help="The most that this run may spend. Required.")] = "",
    routes: options.RoutesOption = None,
    generations: options.GenerationsOption = None,
    width: options.WidthOption = WIDTH,
    patience: options.PatienceOption = PATIENCE,
    minutes: options.MinutesOption = None,
    rehearse: options.RehearseOption = False,
    cluster: options.ClusterOption = None,
    read: options.ReadOption = None,
    include: options.IncludeOption = None,
    no_sandbox: options.NoSandboxOption = False,
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Improve a program, within a budget."""
    import asyncio

    from harness.paths import ledger_folder
    from harness.research.config import RunOptions, configure_run, execute_run_with_notices
    from harness.research.task.file import task_options
    from harness.spend.money import parse_budget

    folder = ledger_folder(ledger, task)
    limits = SearchLimits(width, patience, generations, minutes)
    wishes = RunOptions(
        task,
        routes,
        parse_budget(budget),
        limits,
        rehearse,
        not no_sandbox,
        cluster,
        task_options(read, include),
    )
    _show(
        asyncio.run(execute_run_with_notices(configure_run(wishes, folder, os.environ), folder)),
        folder,
        as_json,
    )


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
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Carry on a run that stopped, paying for nothing twice."""
    import asyncio

    from harness.ledger import runs, schedules
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.reports.summary import summarise
    from harness.research.config import configure_resume, execute_run_with_notices
    from harness.runtime.workflow import Outcome
    from harness.schedule.settings import ScheduleSettings
    from harness.spend.money import parse_budget

    cap = None if budget is None else parse_budget(budget)
    with Ledger.existing(ledger_folder(ledger)) as store:
        call = store.database.call
        found = (
            call(runs.find, run) if run else call(runs.latest_research, True) or call(runs.latest_research)
        )
        if not found or found.kind != "research":
            raise ConfigError(f"no such research run in {store.folder}")
        if found.status == "completed":
            say(f"run {found.id} has completed; harness run goes on from its best")
            _show(Outcome(call(summarise, found.id), None, None), store.folder, as_json)
        schedule = next((s for s in call(schedules.current, found.task) if s.id == found.schedule_id), None)
        if schedule:
            os.environ.update({**dict(ScheduleSettings.of(schedule).variables()), **os.environ})
        plan = configure_resume(found, store, cap, routes, cluster, os.environ)
        if cap is not None and not schedule:  # a new budget frees it from a schedule that was removed
            plan = replace(plan, schedule_id=None)
    _show(asyncio.run(execute_run_with_notices(plan, store.folder)), store.folder, as_json)


def _show(outcome: "Outcome[str]", ledger: Path, as_json: bool) -> NoReturn:
    from harness.reports import documents, formats

    if stop := outcome.stop:
        say(str(stop))
    if as_json:
        print(json.dumps(documents.run_result(outcome.summary)))
    elif outcome.summary.leaders:
        print(file=sys.stderr)
        formats.print_closing(ledger, outcome.summary.run.id, sys.stdout)
    raise typer.Exit(stop.exit_code if stop else 0)
