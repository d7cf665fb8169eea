"""harness report"""

import sys
from typing import Annotated, Literal

from typer import Argument, Option

from harness.cli.options import JsonOption, LedgerOption
from harness.errors import ConfigError


def report(
    run: Annotated[str | None, Argument(help="A run's id. Default: the latest run.")] = None,
    everything: Annotated[bool, Option("--all", help="Spend over every run in the ledger.")] = False,
    by: Annotated[Literal["role", "model", "provider", "run", "day"], Option(help="What a row is.")] = "role",
    form: Annotated[Literal["table", "json"], Option("--format")] = "table",
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Show what a run found and what it cost, dearest first."""
    from harness.ledger import runs
    from harness.ledger.store import Ledger
    from harness.reports import documents, terminal
    from harness.reports.summary import LedgerSummary, RunSummary, summarise, summarise_all
    from harness.workspace import ledger_folder

    if run and everything:
        raise ConfigError("give a run or --all, not both")
    with Ledger.existing(ledger_folder(ledger)) as store:
        read = store.database.call
        summary: RunSummary | LedgerSummary
        if everything:
            summary = read(summarise_all, by)
        elif found := read(runs.find, run):
            summary = read(summarise, found.id, store.run_folder(found.id), by)
        else:
            raise ConfigError(f"no such run in {store.folder}; harness report --all --by run lists them")
    if as_json or form == "json":
        print(documents.report_json(summary))
    else:
        terminal.print_report(summary, sys.stdout)
