"""`harness stop`: ask one run, or every run, to stop."""

from typing import Annotated

from typer import Argument

from harness.cli.options import LedgerOption
from harness.text import printable


def stop(
    run: Annotated[str | None, Argument(help="A run's id. Default: everything that is running.")] = None,
    ledger: LedgerOption = None,
) -> None:
    """Let the calls in flight finish, and stop. A second time, stop at once."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime import control

    with Ledger.existing(ledger_folder(ledger)) as store:
        for line in control.stop(store, run):
            print(printable(line))
