"""harness export"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.errors import ConfigError
from harness.text import format_score, printable


def export(
    to: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    candidate: Annotated[
        str | None,
        Argument(help="A candidate's id, or a run's for its best. Default: the latest run's best."),
    ] = None,
    ledger: LedgerOption = None,
) -> None:
    """Write a candidate's files into a folder."""
    from harness.files import write_files
    from harness.ledger import candidates, runs
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder

    with Ledger.existing(ledger_folder(ledger)) as store:
        read = store.database.call
        found = read(candidates.find, candidate) if candidate else None
        found = found or read(candidates.latest_best, candidate)
        if found is None:
            raise ConfigError(f"no such candidate or run in {store.folder}")
        if found.commit_id is None:
            raise ConfigError(f"{found.id} has no files: its outcome is {found.status}")
        run, files = read(runs.find, found.run_id), store.repository.read(found.commit_id)
    assert run
    try:
        if (to := to.expanduser()).resolve().is_relative_to(run.task):
            raise ConfigError(f"{to} is inside the task, and would become part of it: name a folder outside")
        if to.exists() and any(to.iterdir()):
            raise ConfigError(f"{to} is not empty, and nothing is overwritten: name a new folder")
        write_files(to, files)
    except (OSError, RuntimeError) as error:
        raise ConfigError(f"cannot write to {to}: {error}") from error
    score = "no score" if found.score is None else f"score {format_score(found.score)}"
    origin = ", from a rehearsal" if run.book == "rehearsal" else ""
    carried = found.status == candidates.Fate.BASELINE and found.parent_id
    status = "an earlier run's best" if carried else found.status.replace("_", " ")
    print(printable(f"Wrote {found.id} of {run.task} ({status}, {score}{origin}) to {to}"))
