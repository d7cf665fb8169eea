"""The `harness meter` command."""

import re
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harness.cli.options import LedgerOption, RoutesOption
from harness.text import counted, say

if TYPE_CHECKING:
    from harness.runtime.workflow import Outcome

_OUTPUT_LIMIT_FIELD = re.compile(r"max_?\w*tokens", re.IGNORECASE)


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

    from harness.meter import MeteredProgram
    from harness.paths import ledger_folder
    from harness.routing.table import load_table
    from harness.routing.table_lookup import find_routes
    from harness.spend.money import parse_budget
    from harness.workspace.env_file import read_environment

    cap = parse_budget(budget)
    table = load_table(find_routes(routes), read_environment(), every_provider=True)
    program = MeteredProgram(command, table, max_output_tokens)
    outcome = asyncio.run(program.run(cap, ledger_folder(ledger)))
    for line in _closing_lines(outcome):
        say(line)
    raise typer.Exit(outcome.stop.exit_code if outcome.stop else program.exit_code)


def _closing_lines(outcome: "Outcome[str]") -> list[str]:
    """What to tell the user once the program has ended: why it stopped, what failed, and the bill."""
    from harness.reports.phrases import describe_bill

    summary = outcome.summary
    lines = [str(outcome.stop)] if outcome.stop else []
    for failure in summary.failures:
        line = f"{counted(failure.count, 'request')} for {failure.link} failed: {failure.latest}"
        if _OUTPUT_LIMIT_FIELD.search(failure.latest):
            line += "; try a lower --max-output-tokens"
        lines.append(line)
    if requests := sum(row.calls for row in summary.spend):
        lines.append(f"{counted(requests, 'request')}; {describe_bill(summary)} (run {summary.run.id})")
    return lines or ["no request was metered. Any that it sent with a key of its own was outside the cap"]
