"""`harness export`: write a research candidate out as a folder, a branch or a patch."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.text import as_words, format_score, printable, say

if TYPE_CHECKING:
    from harness.research.export.destination import Export


def export(
    candidate: Annotated[
        str | None,
        Argument(
            help="A candidate's id, or a run's for its best. Default: the best of the latest task here."
        ),
    ] = None,
    to: Annotated[Path | None, Option(metavar="DIR", help="A new or empty folder, for its files.")] = None,
    branch: Annotated[
        str | None, Option(metavar="NAME", help="A new branch, with a commit for each promotion.")
    ] = None,
    patch: Annotated[Path | None, Option(metavar="FILE", help="A new file, for git apply.")] = None,
    log: Annotated[
        Path | None, Option(metavar="FILE", help="A new file, for what it printed when scored.")
    ] = None,
    ledger: LedgerOption = None,
) -> None:
    """Write a candidate out as a folder, a branch in the task's repository, or a patch."""
    from harness.paths import ledger_folder
    from harness.research.export.destination import export_candidate

    written = export_candidate(ledger_folder(ledger), candidate, to=to, branch=branch, patch=patch, log=log)
    for note in written.notes:
        say(note)
    print(printable(f"Wrote {_describe_candidate(written)} to {written.destination}"))


def _describe_candidate(written: "Export") -> str:
    """Name the candidate and its task, with its status and score."""
    details = [
        "an earlier run's best" if written.is_earlier_best else as_words(written.status),
        "no score" if written.score is None else f"score {format_score(written.score)}",
    ]
    if written.rehearsal:
        details.append("from a rehearsal")
    return f"{written.candidate} of {written.task} ({', '.join(details)})"
