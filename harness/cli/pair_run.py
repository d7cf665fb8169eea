"""Starting or resuming a pair run from the command line, and printing how it ended."""

import asyncio
import json
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NoReturn, get_args

import typer

from harness.cli.background import to_background
from harness.cli.pair_options import PAIR_BUDGET, PairOptions, RoleFlags
from harness.cli.pair_request import build_request
from harness.errors import ConfigError, TaskBusyError
from harness.ledger import accounts, runs
from harness.ledger.runs import RunRow
from harness.ledger.store import Ledger
from harness.pair.closing_page import closing_page
from harness.pair.request import PairRequest, Workflow
from harness.pair.run import FinishedPairRun, run_pair
from harness.pair.start import find_checkout
from harness.paths import ledger_folder
from harness.reports.render.terminal import print_page
from harness.routing.table_lookup import find_routes
from harness.schedule.background import Job
from harness.spend.money import parse_budget
from harness.text import say


def start_pair_run(workflow: Workflow, roles: Mapping[str, RoleFlags], options: PairOptions) -> NoReturn:
    """Run a workflow on the repository that holds the current folder, print its result and exit."""
    if options.background:
        to_background(options.ledger, options.as_json)
    checkout = find_checkout()
    folder = ledger_folder(options.ledger)
    routes = find_routes(options.routes)
    budget = parse_budget(PAIR_BUDGET if options.budget is None else options.budget)
    request = build_request(workflow, roles, options, checkout=checkout, routes=routes, ledger_folder=folder)
    finished = asyncio.run(run_pair(request, checkout, budget=budget, ledger_folder=folder))
    _print_and_exit(finished, as_json=options.as_json)


def resume_pair_run(
    run_id: str | None,
    *,
    budget: str | None,
    rounds: int | None,
    wait: float | None,
    background: bool,
    as_json: bool,
    ledger: Path | None,
    workflows: Collection[Workflow] = get_args(Workflow),
) -> NoReturn:
    """Resume a pair run that stopped, print its result and exit.

    With no `run_id`, that is this repository's latest unfinished run of one of `workflows`. `budget`,
    `rounds` and `wait` replace the run's own.
    """
    with Ledger.existing(ledger_folder(ledger)) as store:
        run = _find_resumable_run(store, run_id, workflows)
        if budget is None:
            cap = store.database.call(accounts.read_cap, accounts.run_cap_id(run.id)).limit
        else:
            cap = parse_budget(budget)
    if background:
        to_background(ledger, as_json, run.id)
    Job(store.run_folder(run.id)).forget_if_ended()
    request = PairRequest.model_validate(run.settings["request"])
    if rounds:
        request.rounds = rounds
    if wait is not None:
        request.wait_minutes = wait
    checkout = Path(run.task)
    finished = asyncio.run(
        run_pair(request, checkout, budget=cap, ledger_folder=store.folder, resumes=run.id)
    )
    _print_and_exit(finished, as_json=as_json)


def _find_resumable_run(store: Ledger, run_id: str | None, workflows: Collection[Workflow]) -> RunRow:
    if run_id:
        run = store.database.call(runs.find, run_id)
    else:
        unfinished = store.database.call(runs.unfinished_pairs, str(find_checkout()))
        run = next((row for row in unfinished if row.settings["request"]["workflow"] in workflows), None)
    if run and run.kind == "research":
        raise ConfigError(f"{run.id} is a research run: use harness resume {run.id}")
    if not run or run.kind != "pair" or run.status == "completed":
        raise ConfigError(
            "there is no such unfinished plan, implement, quick, review or tournament to resume"
        )
    if run.status == "running":
        raise TaskBusyError(f"run {run.id} is still running")
    return run


def _print_and_exit(finished: FinishedPairRun, *, as_json: bool) -> NoReturn:
    stop = finished.outcome.stop
    if stop:
        say(str(stop))
    if as_json:
        print(json.dumps(finished.result.as_json()))
    elif finished.result.calls:
        print_page(closing_page(finished.result, finished.outcome.summary), sys.stdout)
    raise typer.Exit(stop.exit_code if stop else 0)
