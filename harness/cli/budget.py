"""The `harness budget` commands, which set, show and remove standing caps."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from harness.cli.options import JsonOption, LedgerOption
from harness.errors import ConfigError

if TYPE_CHECKING:
    from harness.ledger.store import Ledger

app = typer.Typer(help="Standing caps, which bind every command that uses the ledger.")

_PeriodOption = Annotated[
    Literal["day", "week", "month"] | None, Option(help="In UTC. Default: the ledger's whole life.")
]
_TaskOption = Annotated[
    Path | None, Option(metavar="DIR", help="Only this task's runs. Default: everything.")
]


# Unknown options are let through, so that a negative amount is refused as an amount.
@app.command("set", context_settings={"ignore_unknown_options": True})
def set_budget(
    usd: Annotated[str, Argument(help="What has been spent in the period already counts towards it.")],
    per: _PeriodOption = None,
    task: _TaskOption = None,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Set a standing cap, or change one."""
    from harness.ledger import budgets
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import known_task
    from harness.spend.money import parse_budget

    limit = parse_budget(usd)
    with Ledger(ledger_folder(ledger, task)) as store:
        task_path = str(known_task(store, task)) if task else None
        store.database.call(budgets.put, budgets.Budget(task=task_path, period=per, limit=limit))
        _print_balances(store, as_json)


@app.command()
def show(as_json: JsonOption = False, ledger: LedgerOption = None) -> None:
    """Show what is spent, held, assumed and left under each."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder

    with Ledger(ledger_folder(ledger)) as store:
        _print_balances(store, as_json)


@app.command()
def remove(
    per: _PeriodOption = None,
    task: _TaskOption = None,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Take away the cap that has this period and task."""
    from harness.ledger import budgets
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import follow_move

    with Ledger.existing(ledger_folder(ledger, task)) as store:
        task_path = str(follow_move(store, task)) if task else None
        budget = budgets.Budget(task=task_path, period=per, limit=0)  # the limit is no part of its id
        if not store.database.call(budgets.remove, budget):
            raise ConfigError("no cap has that --per and --task; harness budget show lists them")
        _print_balances(store, as_json)


def _print_balances(store: "Ledger", as_json: bool) -> None:
    from harness.reports.caps import describe_standing_caps
    from harness.reports.documents.budgets import budgets_document
    from harness.reports.views.budgets import read_standing_caps

    caps = store.database.call(read_standing_caps)
    if as_json:
        print(json.dumps(budgets_document(caps)))
    else:
        print(describe_standing_caps(caps, store.folder))
