"""`harness apply`: write a run's change into the user's files, or take it out again."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.errors import ConfigError, TaskBusyError
from harness.text import one_line

if TYPE_CHECKING:
    from harness.files import Files
    from harness.ledger.runs import RunRow
    from harness.ledger.store import Ledger

_MAX_LINE_CHARACTERS = 4000


@dataclass(frozen=True)
class _Change:
    """The files as a run found them, and as they are to be."""

    start: "Files"
    files: "Files"
    verb: str


def apply(
    run: Annotated[str, Argument(help="A research, implement, quick or tournament run, or a candidate.")],
    entry: Annotated[
        str | None, Argument(help="A tournament's entry, or a promoted candidate. Default: the best.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Put the files back as the run found them.")] = False,
    ledger: LedgerOption = None,
) -> None:
    """Put a run's change into your files. No file that you have changed since is overwritten."""
    import asyncio

    from harness.ledger import candidates, runs
    from harness.ledger.store import Ledger
    from harness.paths import is_installed, ledger_folder
    from harness.runtime.delivery import apply_to_folder

    with Ledger.existing(ledger_folder(ledger)) as store:
        if not entry and (candidate := store.database.call(candidates.find, run)):
            run, entry = candidate.run_id, candidate.id
        run_row = store.database.call(runs.find, run) if run else None
        if not run_row or run_row.kind not in ("pair", "research"):
            raise ConfigError(
                f"no run {run!r} has worked on a repository or a task; harness report --all lists the runs"
            )
        if run_row.status == "running":
            raise TaskBusyError(f"run {run} is still running")
        folder = Path(run_row.task)
        if not folder.is_dir():
            raise ConfigError(f"{folder} is no longer there")
        if is_installed(folder):
            raise ConfigError(f"{folder} is a part of harness; use harness export {run} --to DIR")
        find_change = _pair_change if run_row.kind == "pair" else _research_change
        change = find_change(store, run_row, entry, undo=undo)
        written = asyncio.run(
            apply_to_folder(change.files, folder, start=change.start, ledger=store, run_id=run)
        )

    names = ", ".join(written) or "nothing"
    print(one_line(f"{'Restored' if undo else change.verb} in {folder}: {names}", _MAX_LINE_CHARACTERS))


def _pair_change(store: "Ledger", run: "RunRow", entry: str | None, *, undo: bool) -> _Change:
    from harness.runtime.delivery import RESULT, START, read_version

    start = read_version(store, run.id, START)
    files = start if undo else read_version(store, run.id, entry.upper() if entry else RESULT)
    if start is None or files is None:
        missing = f"entry {entry}" if entry else "change or winner"
        raise ConfigError(f"run {run.id} has no {missing}")
    return _Change(start, files, "Changed" if run.status == "completed" else "Changed, though not accepted,")


def _research_change(store: "Ledger", run: "RunRow", entry: str | None, *, undo: bool) -> _Change:
    from harness.research.export.choice import choose

    choice = choose(store, entry or run.id)
    if choice.run.id != run.id:
        raise ConfigError(f"run {run.id} has no candidate {entry}")
    if not undo:
        choice.promotions()  # refuses a candidate that was not promoted
    verb = "Changed, from a rehearsal," if run.book == "rehearsal" else "Changed"
    return _Change(choice.original, choice.original if undo else choice.files, verb)
