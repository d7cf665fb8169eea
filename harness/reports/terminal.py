"""Reports for people to read."""

from collections.abc import Sequence
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table

from harness.errors import NotSetUpError
from harness.ledger.totals import Spend
from harness.ledger.unmetered import Tally
from harness.reports.phrases import (
    REHEARSAL,
    describe_bill,
    describe_contribution,
    describe_fates,
    describe_gain,
    describe_request,
    describe_spend,
)
from harness.reports.summary import LedgerSummary, RunSummary
from harness.spend.money import dollars
from harness.text import counted, format_score, one_line, printable

_WIDTH_OF_A_FILE = 110
_SHOWN_PROMOTIONS = 10


def print_report(summary: RunSummary | LedgerSummary, file: IO[str]) -> None:
    width = None if file.isatty() else _WIDTH_OF_A_FILE
    console = Console(file=file, width=width, markup=False, emoji=False, highlight=False)
    with console.capture() as drawn:
        if isinstance(summary, RunSummary):
            _draw_run(summary, console)
        else:
            _draw_ledger(summary, console)
    file.writelines(f"{line.rstrip()}\n" for line in drawn.get().splitlines())


def _draw_run(summary: RunSummary, console: Console) -> None:
    run = summary.run
    if summary.rehearsal:
        console.print(REHEARSAL, style="bold yellow")
    console.print(f"Run {run.id}: {run.status.replace('_', ' ')}", style="bold")
    console.print(_headline(summary))
    if summary.spend:
        console.print("", _spend_table(summary.by, summary.spend))
    _draw_unmetered(summary.unmetered, console)
    if summary.contributions:
        table = _table("Role", "Cost", "Contribution", numbers=("Cost",))
        for role in sorted(summary.contributions, key=summary.cost_of, reverse=True):
            table.add_row(
                printable(role),
                dollars(summary.cost_of(role)),
                describe_contribution(summary.contributions[role]),
            )
        console.print("", table)
    if promotions := summary.leaders[1:][-_SHOWN_PROMOTIONS:]:
        table = _table("Promoted", "Score", "The idea", numbers=("Score",))
        for candidate in promotions:
            table.add_row(candidate.id, format_score(candidate.score or 0), one_line(candidate.idea, 200))
        console.print("", table)
        if earlier := len(summary.leaders) - 1 - len(promotions):
            console.print(f"Before these: {counted(earlier, 'promotion')}, in harness report --json")
    absent = {failure.link for failure in summary.failures if failure.kind == NotSetUpError.kind}
    if failures := [failure for failure in summary.failures if failure.kind != NotSetUpError.kind]:
        table = _table("Role and link", "Times", "Latest fault, or reason for a skip", numbers=("Times",))
        for failure in failures:
            cause = one_line(f"{failure.kind.replace('_', ' ')}: {failure.latest}")
            table.add_row(printable(f"{failure.role}\n{failure.link}"), str(failure.count), cause)
        console.print("", table)
    if absent:
        console.print(f"\n{counted(len(absent), 'link')} not set up, so not used: see harness doctor")
    for request in summary.requests:
        console.print(f"\n{one_line(describe_request(request), 1000)}", style="yellow")
    console.print(printable(f"\nLog and report: {summary.folder}"), soft_wrap=True)
    if summary.leaders and (best := summary.leaders[-1]).parent_id:
        console.print(f"To get the best: harness export {best.id} --to DIR", soft_wrap=True)
    if run.kind == "research" and run.status not in ("running", "completed"):
        more = " --budget USD" if run.status == "budget_exhausted" else ""
        console.print(f"To carry on: harness resume {run.id}{more}", soft_wrap=True)


def _draw_ledger(summary: LedgerSummary, console: Console) -> None:
    console.print(f"All runs: {describe_spend(summary.real, summary.unmetered)}", style="bold")
    if summary.real:
        console.print("", _spend_table(summary.by, summary.real))
    _draw_unmetered(summary.unmetered, console)
    if summary.rehearsed:
        console.print(f"\n{REHEARSAL}", style="bold yellow")
        console.print("", _spend_table(summary.by, summary.rehearsed))


def _draw_unmetered(tallies: Sequence[Tally], console: Console) -> None:
    numbers = ("Calls", "Minutes", "Tokens in", "Tokens out")
    table = _table("Link", *numbers, numbers=numbers)
    for tally in tallies:
        tokens = ("unknown" if n is None else f"{n:,}" for n in (tally.input_tokens, tally.output_tokens))
        table.add_row(printable(tally.link), f"{tally.calls:,}", f"{tally.seconds / 60:,.1f}", *tokens)
    if tallies:
        console.print(
            "\nUNMETERED: outside the cap and its guarantee, at a cost that we cannot see.",
            style="bold yellow",
        )
        console.print("", table)


def _headline(summary: RunSummary) -> Table:
    run, grid = summary.run, Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row({"research": "Task", "delegate": "Route", "meter": "Program"}[run.kind], printable(run.task))
    if run.kind == "research":
        better = "lower" if run.settings["direction"] == "minimize" else "higher"
        grid.add_row("Score", f"{describe_gain(*summary.scores)}; {better} is better")
    if summary.leaders and (noise := summary.leaders[-1].noise)[1]:
        grid.add_row(
            "Noise", f"the best is a mean of {noise[0]} fresh seeds, with a standard error of {noise[1]:.2g}"
        )
    if summary.leaders and summary.leaders[0].parent_id:
        grid.add_row("Began from", f"{summary.leaders[0].parent_id}, an earlier run's best")
    grid.add_row("Simulated" if summary.rehearsal else "Money", describe_bill(summary))
    if run.kind == "research":
        grid.add_row("Candidates", describe_fates(summary.fates))
    if run.stop_reason:
        grid.add_row("Stopped", printable(run.stop_reason))
    if run.kind == "research" and run.settings["sandbox"] == "none":
        grid.add_row("Warning", "candidates ran with no sandbox, so they could reach the scorer")
    if (tool := run.settings.get("format", "harness")) != "harness":
        grid.add_row(
            "Warning",
            f"this {tool} evaluator shares a sandbox with the candidate, so its score is less protected",
        )
    return grid


def _table(*headers: str, numbers: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        number = header in numbers
        table.add_column(header, justify="right" if number else "left", overflow="fold", no_wrap=number)
    return table


def _spend_table(by: str, rows: Sequence[Spend]) -> Table:
    def cells(part: Sequence[Spend]) -> list[str]:
        calls, read, written, cost, assumed = (
            sum(getattr(row, name) for row in part)
            for name in ("calls", "input_tokens", "output_tokens", "cost", "assumed")
        )
        return [
            f"{calls:,}",
            f"{read:,}",
            f"{written:,}",
            dollars(cost),
            dollars(assumed) if assumed else "-",
        ]

    numbers = ("Calls", "Tokens in", "Tokens out", "Cost", "Assumed")
    table = _table(by.capitalize(), *numbers, numbers=numbers)
    for row in rows:
        table.add_row(printable(row.key), *cells([row]))
    table.add_row("Total", *cells(rows), style="bold")
    return table
