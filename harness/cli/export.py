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
        str | None, Argument(help="A candidate's id. Default: the latest run's best.")
    ] = None,
    ledger: LedgerOption = None,
) -> None:
    """Write a candidate's files into a folder."""
    from harness.ledger import candidates, runs
    from harness.ledger.repository import write_files
    from harness.ledger.store import Ledger
    from harness.workspace import ledger_folder

    with Ledger.existing(ledger_folder(ledger)) as store:
        read = store.database.submit
        found = (read(candidates.find, candidate) if candidate else read(candidates.latest_best)).result()
        if found is None:
            raise ConfigError(f"no such candidate in {store.folder}")
        if found.commit_id is None:
            raise ConfigError(f"{found.id} has no files: its outcome is {found.status}")
        run, files = read(runs.find, found.run_id).result(), store.repository.read(found.commit_id)
    try:
        if (to := to.expanduser()).exists() and any(to.iterdir()):
            raise ConfigError(f"{to} is not empty, and nothing is overwritten: name a new folder")
        write_files(to, files)
    except (OSError, RuntimeError) as error:
        raise ConfigError(f"cannot write to {to}: {error}") from error
    score = "no score" if found.score is None else f"score {format_score(found.score)}"
    origin = ", from a rehearsal" if run and run.book == "rehearsal" else ""
    print(printable(f"Wrote {found.id} ({found.status.replace('_', ' ')}, {score}{origin}) to {to}"))
