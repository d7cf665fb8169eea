"""`harness export`: write a research candidate's files into a folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.text import format_score, printable, say

if TYPE_CHECKING:
    from harness.research.export import ExportResult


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
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.research import export
    from harness.workspace.secret_filter import describe_left_out

    destination = to.expanduser()
    with Ledger.existing(ledger_folder(ledger)) as store:
        exported = export.export(store, candidate, destination)
    if exported.left_out:
        say(f"left out: {describe_left_out(exported.left_out)}")
    print(printable(f"Wrote {_describe_candidate(exported)} to {destination}"))


def _describe_candidate(exported: "ExportResult") -> str:
    """Name the candidate and its task, with its status and score."""
    from harness.ledger.candidates import CandidateStatus

    candidate = exported.candidate
    is_carried_over = candidate.status == CandidateStatus.BASELINE and candidate.parent_id
    details = [
        "an earlier run's best" if is_carried_over else candidate.status.replace("_", " "),
        "no score" if candidate.score is None else f"score {format_score(candidate.score)}",
    ]
    if exported.run.book == "rehearsal":
        details.append("from a rehearsal")
    return f"{candidate.id} of {exported.run.task} ({', '.join(details)})"
