"""harness meter"""

import os
import re
from typing import Annotated

import typer
from typer import Argument, Option

from harness.cli.options import LedgerOption, RoutesOption
from harness.text import counted, say


def meter(
    command: Annotated[list[str], Argument(help="The program and its arguments, after --.")],
    budget: Annotated[str, Option(metavar="USD", help="The most that it may spend. Required.")] = "",
    max_output_tokens: Annotated[
        int, Option(min=1, max=10**9, metavar="N", help="The output limit that each request is held to.")
    ] = 16_384,
    routes: RoutesOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Run any program with its model requests under a cap."""
    import asyncio

    from harness.meter import Meter
    from harness.paths import find_routes, ledger_folder
    from harness.reports.phrases import describe_bill
    from harness.routing.table import load_table
    from harness.spend.money import parse_budget

    cap = parse_budget(budget)
    table = load_table(find_routes(routes), os.environ, every_provider=True)
    metered = Meter(command, table, max_output_tokens)
    outcome = asyncio.run(metered.run(cap, ledger_folder(ledger)))
    summary = outcome.summary
    stop = outcome.stop
    lines = [str(stop)] if stop else []
    for failure in summary.failures:
        hint = (
            "; try a lower --max-output-tokens" if re.search(r"max_?\w*tokens", failure.latest, re.I) else ""
        )
        lines.append(f"{counted(failure.count, 'request')} for {failure.link} failed: {failure.latest}{hint}")
    if requests := sum(row.calls for row in summary.spend):
        lines.append(f"{counted(requests, 'request')}; {describe_bill(summary)} (run {summary.run.id})")
    elif not lines:
        lines.append("no request was metered. Any that it sent with a key of its own was outside the cap")
    for line in lines:
        say(line)
    raise typer.Exit(stop.exit_code if stop else metered.exit_code)
