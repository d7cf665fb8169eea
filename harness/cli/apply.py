"""harness apply"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.errors import ConfigError, TaskBusyError
from harness.text import one_line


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
    from harness.pair.delivery import RESULT, START, kept, put_in_place
    from harness.paths import ledger_folder

    with Ledger.existing(ledger_folder(ledger)) as store:
        if not (found := store.database.call(runs.find, run or "?")) or found.kind != "pair":
            raise ConfigError(f"no run {run!r} has worked on a repository")
        if found.status == "running":
            raise TaskBusyError(f"run {run} is still running")
        if (files := kept(store, run, START if undo else entry.upper() if entry else RESULT)) is None:
            raise ConfigError(f"run {run} has no {f'entry {entry}' if entry else 'change or winner'}")
        written = asyncio.run(put_in_place(store, run, UserCheckout(Path(found.task)), files))
    verb = (
        "Restored" if undo else "Changed" if found.status == "completed" else "Changed, though not accepted,"
    )
    print(one_line(f"{verb} in {found.task}: {', '.join(written) or 'nothing'}", 4000))
