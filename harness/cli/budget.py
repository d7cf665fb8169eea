"""harness budget"""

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

_Per = Annotated[
    Literal["day", "week", "month"] | None, Option(help="In UTC. Default: the ledger's whole life.")
]
_Task = Annotated[Path | None, Option(metavar="DIR", help="Only this task's runs. Default: everything.")]


@app.command("set", context_settings={"ignore_unknown_options": True})
def put(
    usd: Annotated[str, Argument(help="What has been spent in the period already counts towards it.")],
    per: _Per = None,
    task: _Task = None,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Set a standing cap, or change one."""
    from harness.ledger import budgets
    from harness.ledger.store import Ledger
    from harness.paths import existing_task, ledger_folder
    from harness.runtime.moved_tasks import follow_move
    from harness.spend.money import parse_budget

    budget = budgets.Budget(str(existing_task(task)) if task else None, per, parse_budget(usd))
    with Ledger(ledger_folder(ledger, task)) as store:
        if task:
            follow_move(store, task)
        store.database.call(budgets.put, budget)
        _show(store, as_json)


@app.command()
def show(as_json: JsonOption = False, ledger: LedgerOption = None) -> None:
    """Show what is spent, held, assumed and left under each."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder

    with Ledger(ledger_folder(ledger)) as store:
        _show(store, as_json)


@app.command()
def remove(
    per: _Per = None, task: _Task = None, as_json: JsonOption = False, ledger: LedgerOption = None
) -> None:
    """Take away the cap that has this period and task."""
    from harness.ledger import budgets
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import follow_move

    with Ledger.existing(ledger_folder(ledger, task)) as store:
        unwanted = budgets.Budget(str(follow_move(store, task)) if task else None, per, 0)
        if not store.database.call(budgets.remove, unwanted):
            raise ConfigError("no cap has that --per and --task; harness budget show lists them")
        _show(store, as_json)


def _show(store: "Ledger", as_json: bool) -> None:
    from harness.ledger import budgets
    from harness.reports.caps import caps_as_json, caps_as_text

    found = store.database.call(budgets.balances)
    print(json.dumps(caps_as_json(found)) if as_json else caps_as_text(found, store.folder))
