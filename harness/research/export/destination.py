"""Exporting a candidate to the one destination that the user names, for the command and for the API."""

from dataclasses import dataclass
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger.candidates import CandidateStatus
from harness.ledger.store import Ledger
from harness.research.export.branch import export_branch
from harness.research.export.choice import choose
from harness.research.export.folder import export_folder
from harness.research.export.single_file import export_log, export_patch
from harness.text import counted
from harness.workspace.secret_filter import describe_left_out


@dataclass(frozen=True, kw_only=True)
class Export:
    """A candidate that has been written out."""

    candidate: str
    run_id: str
    task: str
    status: str
    """What became of the candidate, such as "promoted". "baseline" is the program that its run began with."""
    score: float | None
    rehearsal: bool
    is_earlier_best: bool
    """Whether it is a baseline that an earlier run had promoted."""
    destination: str
    """Where it went, in words."""
    notes: tuple[str, ...]
    """What to know before using it, such as the files that were left out."""


def export_candidate(
    ledger_folder: Path,
    wanted: str | None,
    *,
    to: Path | None,
    branch: str | None,
    patch: Path | None,
    log: Path | None,
) -> Export:
    """Write out `wanted`, as `choose` finds it."""
    if sum(option is not None for option in (to, branch, patch, log)) != 1:
        raise ConfigError("give one of --to DIR, --branch NAME, --patch FILE and --log FILE")
    notes = []
    with Ledger.existing(ledger_folder) as ledger:
        choice = choose(ledger, wanted)
        if to is not None:
            destination = str(to.expanduser())
            if left_out := export_folder(choice, to.expanduser()):
                notes.append(f"left out: {describe_left_out(left_out)}")
        elif patch is not None:
            destination = str(patch.expanduser())
            export_patch(choice, patch.expanduser())
        elif log is not None:
            destination = f"{log.expanduser()}, as its log"
            export_log(choice, log.expanduser())
        else:
            if not (wanted or choice.run.is_at(Path.cwd())):
                raise ConfigError(
                    f"no task here has a result, and the latest is {choice.run.task}. "
                    f"To make a branch there, name its best: {choice.candidate.id}"
                )
            made = export_branch(choice, str(branch))
            destination = f"the branch {branch}, as {counted(made.commits, 'commit')} on {made.base}"
            notes += made.notes
    candidate = choice.candidate
    return Export(
        candidate=candidate.id,
        run_id=choice.run.id,
        task=choice.run.task,
        status=str(candidate.status),
        score=candidate.score,
        rehearsal=choice.run.book == "rehearsal",
        is_earlier_best=candidate.status == CandidateStatus.BASELINE and bool(candidate.parent_id),
        destination=destination,
        notes=tuple(notes),
    )
