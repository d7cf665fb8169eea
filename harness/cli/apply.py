"""harness apply"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.errors import ConfigError, LedgerError
from harness.text import one_line


def apply(
    run: Annotated[str, Argument(help="The id of an implement, quick or tournament run.")],
    entry: Annotated[str | None, Argument(help="A tournament's entry. Default: the winner.")] = None,
    undo: Annotated[bool, Option("--undo", help="Put the files back as the run found them.")] = False,
    ledger: LedgerOption = None,
) -> None:
    """Put a run's change into its repository. No file that you have changed since is overwritten."""
    from harness.ledger import runs
    from harness.ledger.store import Ledger
    from harness.pair.implementing import RESULT
    from harness.pair.run import START
    from harness.pair.worktree import Worktree
    from harness.workspace import ledger_folder

    with Ledger.existing(ledger_folder(ledger)) as store:
        if not (found := store.database.call(runs.find, run or "?")) or found.kind != "pair":
            raise ConfigError(f"no run {run!r} has worked on a repository")
        try:
            before, after = (
                store.repository.read(f"{run}-{name}") for name in (START, entry.upper() if entry else RESULT)
            )
        except LedgerError as error:
            raise ConfigError(
                f"run {run} has no {f'entry {entry}' if entry else 'change or winner'}"
            ) from error
    changed = Worktree(Path(found.task)).apply(*((after, before) if undo else (before, after)))
    print(
        one_line(
            f"{'Restored' if undo else 'Changed'} in {found.task}: {', '.join(changed) or 'nothing'}", 4000
        )
    )
