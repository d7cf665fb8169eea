"""Reports for people to read."""

from collections.abc import Sequence
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table

from harness.ledger.totals import Spend
from harness.reports.phrases import REHEARSAL, describe_fates, describe_gain
from harness.reports.summary import LedgerSummary, RunSummary
from harness.spend.money import dollars
from harness.text import format_score, one_line, printable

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
    if promotions := summary.leaders[1:][-_SHOWN_PROMOTIONS:]:
        table = _table("Promoted", "Score", "The engineer's idea", numbers=("Score",))
        for candidate in promotions:
            table.add_row(candidate.id, format_score(candidate.score or 0), one_line(candidate.idea, 200))
        console.print("", table)
    if summary.failures:
        table = _table("Role and link", "Failed", "Latest cause", numbers=("Failed",))
        for failure in summary.failures:
            cause = one_line(f"{failure.kind.replace('_', ' ')}: {failure.latest}")
            table.add_row(printable(f"{failure.role}\n{failure.link}"), str(failure.count), cause)
        console.print("", table)
    console.print(printable(f"\nLog and report: {summary.folder}"), soft_wrap=True)
    if promotions:
        console.print(f"To get the best: harness export {promotions[-1].id} --to DIR", soft_wrap=True)


def _draw_ledger(summary: LedgerSummary, console: Console) -> None:
    console.print(f"All runs: {_describe_spend(summary.real)}", style="bold")
    if summary.real:
        console.print("", _spend_table(summary.by, summary.real))
    if summary.rehearsed:
        console.print(f"\n{REHEARSAL}", style="bold yellow")
        console.print("", _spend_table(summary.by, summary.rehearsed))


def _headline(summary: RunSummary) -> Table:
    run, grid = summary.run, Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row("Task", printable(run.task))
    better = "lower" if run.settings["direction"] == "minimize" else "higher"
    grid.add_row("Score", f"{describe_gain(*summary.scores)}; {better} is better")
    if summary.leaders and summary.leaders[0].parent_id:
        grid.add_row("Began from", f"{summary.leaders[0].parent_id}, an earlier run's best")
    spent = _describe_spend(summary.spend, f" of a {dollars(summary.cap.limit)} cap")
    grid.add_row("Simulated" if summary.rehearsal else "Money", spent)
    grid.add_row("Candidates", describe_fates(summary.fates))
    if run.stop_reason:
        grid.add_row("Stopped", printable(run.stop_reason))
    if run.settings["sandbox"] == "none":
        grid.add_row("Warning", "candidates ran with no sandbox, so they could reach the scorer")
    return grid


def _describe_spend(rows: Sequence[Spend], cap: str = "") -> str:
    text = f"{dollars(sum(row.cost for row in rows))} spent{cap}"
    if assumed := sum(row.assumed for row in rows):
        text += f"; {dollars(assumed)} of it is assumed, for calls whose cost is unknown"
    if held := sum(row.held for row in rows):
        text += f"; {dollars(held)} more is held for calls in flight"
    return text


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
