"""harness delegate"""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness.cli.background import to_background
from harness.cli.options import BackgroundOption, IncludeOption, JsonOption, LedgerOption, RoutesOption
from harness.errors import ConfigError
from harness.text import say, without_controls


def delegate(
    route: Annotated[str | None, Argument(help="One of those that --list shows.")] = None,
    prompt: Annotated[str | None, Argument(help="The task. With - or none, it is read from stdin.")] = None,
    budget: Annotated[str, Option(metavar="USD", help="The most that it may spend.")] = "5",
    files: Annotated[
        list[str] | None,
        Option("--file", metavar="FILE|-", help="Text, an image, audio, video or a PDF. Repeatable."),
    ] = None,
    write: Annotated[
        bool, Option("--write", help="Let a read route edit this folder, with no fallback.")
    ] = False,
    driver: Annotated[
        str | None, Option(metavar="CLI|none", help="The agent that is asking. Default: detected.")
    ] = None,
    to: Annotated[Path | None, Option(metavar="FILE", help="Where an image is saved.")] = None,
    listing: Annotated[bool, Option("--list", help="Show the routes.")] = False,
    routes: RoutesOption = None,
    include: IncludeOption = None,
    no_sandbox: Annotated[bool, Option("--no-sandbox", help="Run an agent CLI unconfined.")] = False,
    background: BackgroundOption = False,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Hand one task to one route."""
    import asyncio

    from harness.delegate.caller import find_drivers
    from harness.delegate.inputs import gather
    from harness.delegate.listing import list_routes, print_routes
    from harness.delegate.run import run_errand
    from harness.delegate.task import plan_errand
    from harness.paths import find_routes, ledger_folder
    from harness.routing.table import load_table
    from harness.spend.money import parse_budget
    from harness.workspace.snapshot import SecretFilter

    if background and not listing:
        to_background(ledger, as_json)
    table = load_table(find_routes(routes), os.environ)
    if listing:
        listed = list_routes(table)
        print(json.dumps({"routes": listed})) if as_json else print_routes(listed, sys.stdout)
        return
    if route is None:
        raise ConfigError("name a route; harness delegate --list shows them")
    errand = plan_errand(table, route, find_drivers(driver), write)
    cap = parse_budget(budget)
    secrets = SecretFilter(table.keys, include or ())
    brief = gather(prompt, files or [], secrets)
    image_file = to and Path(os.path.expanduser(to))
    done = asyncio.run(
        run_errand(errand, brief, cap, ledger_folder(ledger), not no_sandbox, image_file, secrets)
    )
    if as_json:
        print(json.dumps(vars(done.result)), flush=True)
    elif done.result.text:
        print(without_controls(done.result.text).rstrip("\n"), flush=True)
    for line in filter(None, [done.result.error, *done.notes]):
        say(line)
    raise typer.Exit(done.exit_code)
