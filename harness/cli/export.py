"""harness export"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.text import format_score, printable, say


def export(
    to: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    candidate: Annotated[
        str | None,
        Argument(
            help="A candidate's id, or a run's for its best. Default: the best of the task that was run last."
        ),
    ] = None,
    ledger: LedgerOption = None,
) -> None:
    """Write a candidate's files into a folder."""
    from harness.ledger.candidates import CandidateStatus
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.research import export
    from harness.workspace.snapshot import describe_left_out

    with Ledger.existing(ledger_folder(ledger)) as store:
        done = export.export(store, candidate, to := to.expanduser())
    found = done.candidate
    run = done.run
    if done.left_out:
        say(f"left out: {describe_left_out(done.left_out)}")
    score = "no score" if found.score is None else f"score {format_score(found.score)}"
    origin = ", from a rehearsal" if run.book == "rehearsal" else ""
    carried = found.status == CandidateStatus.BASELINE and found.parent_id
    status = "an earlier run's best" if carried else found.status.replace("_", " ")
    print(printable(f"Wrote {found.id} of {run.task} ({status}, {score}{origin}) to {to}"))
