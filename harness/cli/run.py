"""harness run"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness.cli.options import JsonOption, LedgerOption, RoutesOption
from harness.errors import ConfigError
from harness.text import printable

MAX_WIDTH = 1000


def run(
    task: Annotated[Path | None, Argument(help="A folder with a task.toml. Default: the example.")] = None,
    budget: Annotated[str, Option(metavar="USD", help="The most that this run may spend. Required.")] = "",
    routes: RoutesOption = None,
    generations: Annotated[int | None, Option(min=1, metavar="N", help="Stop after N for each lane.")] = None,
    width: Annotated[int, Option(min=1, max=MAX_WIDTH, metavar="N", help="Lanes that work at once.")] = 4,
    patience: Annotated[int, Option(min=1, metavar="N", help="Stop after N generations with no gain.")] = 10,
    minutes: Annotated[float | None, Option(metavar="N", help="Start no candidate after this long.")] = None,
    rehearse: Annotated[bool, Option("--rehearse", help="Use stand-ins for the models, at no cost.")] = False,
    no_sandbox: Annotated[bool, Option("--no-sandbox", help="Run model-written code unconfined.")] = False,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Improve a program, within a budget."""
    import asyncio

    from harness.cli.plan import planned
    from harness.reports import documents, terminal
    from harness.research.run import run_research
    from harness.research.turns import Schedule
    from harness.spend.money import parse_budget
    from harness.workspace import ledger_folder

    if minutes is not None and not 0 < minutes < float("inf"):
        raise ConfigError("--minutes must be a number above zero")
    folder, schedule = ledger_folder(ledger), Schedule(width, patience, generations, minutes)
    with planned(task, routes, parse_budget(budget), schedule, folder, rehearse, not no_sandbox) as plan:
        outcome = asyncio.run(run_research(plan, folder))
    stop = outcome.stop
    if stop:
        print(f"harness: {printable(str(stop))}", file=sys.stderr)
    if as_json:
        print(json.dumps(documents.run_result(outcome.summary)))
    elif outcome.summary.leaders:
        print(file=sys.stderr)
        terminal.print_report(outcome.summary, sys.stdout)
    raise typer.Exit(stop.exit_code if stop else 0)
