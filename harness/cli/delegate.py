"""The `harness delegate` command."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harness.cli.background import to_background
from harness.cli.options import (
    BackgroundOption,
    IncludeOption,
    JsonOption,
    LedgerOption,
    RoutesOption,
    WaitOption,
)
from harness.errors import ConfigError
from harness.text import one_line, printable, say, without_controls

if TYPE_CHECKING:
    from harness.delegate.result import DelegateOutcome
    from harness.delegate.routes import ListedRoute

_MAX_WHY_LENGTH = 1000


def delegate(
    route: Annotated[str | None, Argument(help="One of those that --list shows.")] = None,
    prompt: Annotated[str | None, Argument(help="The task. With - or none, it is read from stdin.")] = None,
    budget: Annotated[str, Option(metavar="USD", help="The most that it may spend.")] = "5",
    files: Annotated[
        list[str] | None,
        Option("--file", metavar="FILE|-", help="Text, an image, audio, video or a PDF. Repeatable."),
    ] = None,
    write: Annotated[
        bool, Option("--write", help="Let the model edit this folder, with no fallback.")
    ] = False,
    driver: Annotated[
        str | None, Option(metavar="CLI|none", help="The agent that is asking. Default: detected.")
    ] = None,
    to: Annotated[Path | None, Option(metavar="FILE", help="Where an image is saved.")] = None,
    listing: Annotated[bool, Option("--list", help="Show the routes.")] = False,
    wait: WaitOption = 0,
    routes: RoutesOption = None,
    include: IncludeOption = None,
    no_sandbox: Annotated[bool, Option("--no-sandbox", help="Run its agent unconfined.")] = False,
    background: BackgroundOption = False,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Hand one task to one route."""
    import asyncio

    from harness.delegate.driver import find_drivers
    from harness.delegate.inputs import build_brief
    from harness.delegate.routes import list_routes, plan_task
    from harness.delegate.run import DelegateOptions, run_task
    from harness.paths import ledger_folder
    from harness.routing.table import load_table
    from harness.routing.table_lookup import find_routes
    from harness.spend.money import parse_budget
    from harness.workspace.env_file import read_environment
    from harness.workspace.secret_filter import SecretFilter

    if background and not listing:
        to_background(ledger, as_json)
    table = load_table(find_routes(routes), read_environment())
    if listing:
        _print_routes(list_routes(table), as_json=as_json)
        return
    if route is None:
        raise ConfigError("name a route; harness delegate --list shows them")

    task = plan_task(table, route, drivers=find_drivers(driver), write=write)
    cap = parse_budget(budget)
    secrets = SecretFilter(table.keys, include or ())
    brief = build_brief(prompt, files or [], secrets)
    options = DelegateOptions(
        budget=cap,
        wait_minutes=wait,
        ledger_folder=ledger_folder(ledger),
        sandboxed=not no_sandbox,
        secrets=secrets,
        image_file=Path(os.path.expanduser(to)) if to else None,
    )
    outcome = asyncio.run(run_task(task, brief, options))
    _print_outcome(outcome, as_json=as_json)
    raise typer.Exit(outcome.exit_code)


def _print_routes(routes: Sequence["ListedRoute"], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"routes": [asdict(route) for route in routes]}))
        return
    if not routes:
        print("This table has only research roles.")
    for route in routes:
        why = one_line(route.why, _MAX_WHY_LENGTH)
        lines = [f"{route.route} ({route.mode}): {why}".removesuffix(": ")]
        if route.chain:
            lines.append(f"    chain:       {', '.join(route.chain)}")
        if route.alternative:
            lines.append(f"    alternative: {', '.join(route.alternative)}")
        print(printable("\n".join(lines)))


def _print_outcome(outcome: "DelegateOutcome", *, as_json: bool) -> None:
    """Print the answer alone on stdout, and everything else on stderr."""
    result = outcome.result()
    if as_json:
        print(json.dumps(result.model_dump()), flush=True)
    elif result.text:
        print(without_controls(result.text).rstrip("\n"), flush=True)
    if result.error:
        say(result.error)
    for note in outcome.notes():
        say(note)
