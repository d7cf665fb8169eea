"""The `harness doctor` command."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.cli.option_groups import option_group
from harness.cli.research_options import TaskFlags, WidthOption
from harness.errors import ConfigError
from harness.research.limits import WIDTH
from harness.text import say

# A web search alone reserves about 10 cents on the default table, though it costs far less.
LIVE_BUDGET = "0.15"


@option_group("task_flags")
def doctor(
    *,
    task: Annotated[
        Path | None, typer.Argument(help="Also score its baseline, and price a generation.")
    ] = None,
    routes: options.RoutesOption = None,
    live: Annotated[
        bool, typer.Option("--live", help="Also send each link a small real request, for a few cents.")
    ] = False,
    budget: Annotated[
        str | None, typer.Option(metavar="USD", help=f"The cap on --live. Default: {LIVE_BUDGET}.")
    ] = None,
    width: WidthOption = WIDTH,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Also check each worker of this Dask scheduler.")
    ] = None,
    task_flags: TaskFlags,
    show_all: Annotated[
        bool, typer.Option("--all", help="List every provider, link, route and live request.")
    ] = False,
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Check keys, programs, models, prices and the sandbox. It spends nothing without --live."""
    import asyncio

    from harness.contracts.envelopes.research import CORE_ROLES
    from harness.doctor.check import print_checks, print_total
    from harness.doctor.live.check import check_live
    from harness.doctor.live.display import live_document, print_results
    from harness.doctor.setup import check_setup
    from harness.doctor.summary import summarise_checks
    from harness.doctor.task import check_task
    from harness.paths import ledger_folder
    from harness.research.evaluation.placement import parse_cluster_option
    from harness.research.task.loading import load_task
    from harness.routing.table import load_table
    from harness.routing.table_lookup import find_routes
    from harness.runtime.ledger_choice import ledger_to_spend_from
    from harness.spend.money import dollars, parse_budget
    from harness.workspace.env_file import read_environment

    if budget is not None and not live:
        raise ConfigError("--budget is the cap on --live, and doctor spends nothing without that")
    cap = parse_budget(LIVE_BUDGET if budget is None else budget)
    address = parse_cluster_option(cluster)
    flags = task_flags.checked()
    if task is None and flags.describe_task:
        task = Path()
    table = load_table(find_routes(routes, task), read_environment(task))
    folder = ledger_to_spend_from(ledger, task) if live else ledger_folder(ledger, task)
    loaded_task = load_task(task, folder, flags) if task else None
    if live:
        say(f"the live check sends real requests, and spends at most {dollars(cap)} (--budget)")
        if subscriptions := [name for name, cli in table.clis.items() if cli.unmetered]:
            say(f"the table opts in to unmetered calls, outside that cap: {', '.join(subscriptions)}")

    task_folder = loaded_task.folder if loaded_task else None
    has_own_contracts = bool(loaded_task and loaded_task.has_own_contracts)
    setup = asyncio.run(check_setup(table, folder, task_folder, has_own_contracts))
    checks = setup.checks
    on_cluster = None
    if address:
        from harness.doctor.cluster import check_cluster  # only now, since Dask is an optional extra

        on_cluster = asyncio.run(check_cluster(address, loaded_task, folder))
        checks += on_cluster.checks
    if loaded_task:
        checks += asyncio.run(check_task(loaded_task, table, folder, width, on_cluster))
    if not as_json:
        print_checks(checks if show_all else summarise_checks(checks, {*CORE_ROLES, *table.engineers}))

    report = None
    if live and setup.has_usable_ledger:
        report = asyncio.run(check_live(table, setup, folder, cap=cap, makes_images=budget is not None))
        checks += report.checks
    is_healthy = all(check.status != "problem" for check in checks)

    if as_json:
        document = {"healthy": is_healthy, "checks": [asdict(check) for check in checks]}
        if live:
            document["live"] = live_document(report) if report else None
        print(json.dumps(document))
    else:
        if report:
            print_results(report.results, is_summary=not show_all)
            print_checks(report.checks)
        print_total(checks, report.bill if report else None, is_summary=not show_all)
    if report and report.exit_code:
        raise typer.Exit(report.exit_code)
    raise typer.Exit(0 if is_healthy else ConfigError.exit_code)
