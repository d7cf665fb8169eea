"""`harness apply`: write a pair run's change into its repository, or take it out again."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.errors import ConfigError, TaskBusyError
from harness.text import one_line

_MAX_LINE_CHARACTERS = 4000


def apply(
    run: Annotated[str, Argument(help="The id of an implement, quick or tournament run.")],
    entry: Annotated[str | None, Argument(help="A tournament's entry. Default: the winner.")] = None,
    undo: Annotated[bool, Option("--undo", help="Put the files back as the run found them.")] = False,
    ledger: LedgerOption = None,
) -> None:
    """Put a run's change into its repository. No file that you have changed since is overwritten."""
    import asyncio

    from harness.ledger import runs
    from harness.ledger.store import Ledger
    from harness.pair.checkout import UserCheckout
    from harness.pair.delivery import RESULT, START, apply_to_checkout, read_version
    from harness.paths import ledger_folder

    if undo:
        version = START
    elif entry:
        version = entry.upper()
    else:
        version = RESULT

    with Ledger.existing(ledger_folder(ledger)) as store:
        run_row = store.database.call(runs.find, run) if run else None
        if not run_row or run_row.kind != "pair":
            raise ConfigError(f"no run {run!r} has worked on a repository")
        if run_row.status == "running":
            raise TaskBusyError(f"run {run} is still running")
        files = read_version(store, run, version)
        if files is None:
            missing = f"entry {entry}" if entry else "change or winner"
            raise ConfigError(f"run {run} has no {missing}")
        checkout = UserCheckout(Path(run_row.task))
        written = asyncio.run(apply_to_checkout(files, checkout, ledger=store, run_id=run))

    if undo:
        verb = "Restored"
    elif run_row.status == "completed":
        verb = "Changed"
    else:
        verb = "Changed, though not accepted,"
    names = ", ".join(written) or "nothing"
    print(one_line(f"{verb} in {run_row.task}: {names}", _MAX_LINE_CHARACTERS))
