"""`harness export`: write a research candidate out as a folder, a branch or a patch."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.errors import ConfigError
from harness.text import counted, format_score, printable, say

if TYPE_CHECKING:
    from harness.research.export.choice import Choice


def export(
    candidate: Annotated[
        str | None,
        Argument(
            help="A candidate's id, or a run's for its best. Default: the best of the task that was run last."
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
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.research.export.branch import export_branch
    from harness.research.export.choice import choose
    from harness.research.export.folder import export_folder
    from harness.research.export.log import export_log
    from harness.research.export.patch import export_patch
    from harness.workspace.secret_filter import describe_left_out

    if sum(option is not None for option in (to, branch, patch, log)) != 1:
        raise ConfigError("give one of --to DIR, --branch NAME, --patch FILE and --log FILE")
    notes = []
    with Ledger.existing(ledger_folder(ledger)) as store:
        choice = choose(store, candidate, near=Path.cwd() if to is None else None)
        if to is not None:
            place = str(to.expanduser())
            if left_out := export_folder(choice, to.expanduser()):
                notes.append(f"left out: {describe_left_out(left_out)}")
        elif patch is not None:
            place = str(patch.expanduser())
            export_patch(choice, patch.expanduser())
        elif log is not None:
            place = f"{log.expanduser()}, as its log"
            export_log(choice, log.expanduser())
        else:
            made = export_branch(choice, str(branch))
            place = f"the branch {branch}, as {counted(made.commits, 'commit')} on {made.base}"
            notes += made.notes
    for note in notes:
        say(note)
    print(printable(f"Wrote {_describe_candidate(choice)} to {place}"))


def _describe_candidate(choice: "Choice") -> str:
    """Name the candidate and its task, with its status and score."""
    from harness.ledger.candidates import CandidateStatus

    candidate = choice.candidate
    is_carried_over = candidate.status == CandidateStatus.BASELINE and candidate.parent_id
    details = [
        "an earlier run's best" if is_carried_over else candidate.status.replace("_", " "),
        "no score" if candidate.score is None else f"score {format_score(candidate.score)}",
    ]
    if choice.run.book == "rehearsal":
        details.append("from a rehearsal")
    return f"{candidate.id} of {choice.run.task} ({', '.join(details)})"
