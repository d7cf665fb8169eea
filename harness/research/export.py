"""Writing a candidate's files into a new folder."""

from dataclasses import dataclass
from pathlib import Path

from harness.errors import ConfigError
from harness.files import Files, write_files
from harness.ledger import campaign, candidates, runs
from harness.ledger.candidates import Candidate
from harness.ledger.run_settings import RunSettings
from harness.ledger.runs import RunRow
from harness.ledger.store import Ledger
from harness.workspace.listing import list_folder
from harness.workspace.secret_files import why_secret
from harness.workspace.snapshot import REPOSITORY_LIMIT


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    """What was exported."""

    candidate: Candidate
    run: RunRow
    left_out: dict[str, str]
    """The files that were not written, each with the reason."""


def export(ledger: Ledger, wanted: str | None, to: Path) -> ExportResult:
    """Write a candidate's files into the new or empty folder `to`.

    `wanted` is a candidate's id, or a run's id for its best. None is the best of the latest task.
    """
    candidate = _find_candidate(ledger, wanted)
    if candidate is None:
        raise ConfigError(f"no such candidate or run in {ledger.folder}")
    if candidate.commit_id is None:
        raise ConfigError(f"{candidate.id} has no files: its outcome is {candidate.status}")
    run = ledger.database.call(runs.find, candidate.run_id)
    assert run

    files = ledger.repository.read(candidate.commit_id)
    left_out = {}
    if not RunSettings.of(run).secrets_left_out:
        left_out = _find_private_files(ledger, run, candidate, files)
    exported_files = {name: file for name, file in files.items() if name not in left_out}
    _write_new_folder(to, exported_files, task_folder=run.task)
    return ExportResult(candidate=candidate, run=run, left_out=left_out)


def _find_candidate(ledger: Ledger, wanted: str | None) -> Candidate | None:
    if not wanted:
        return ledger.database.call(campaign.latest_best)
    candidate = ledger.database.call(candidates.find, wanted)
    if candidate:
        return candidate
    leaders = ledger.database.call(candidates.leaders, wanted)
    return leaders[-1] if leaders else None


def _write_new_folder(folder: Path, files: Files, *, task_folder: str) -> None:
    try:
        if folder.resolve().is_relative_to(task_folder):
            raise ConfigError(
                f"{folder} is inside the task, and would become part of it: name a folder outside"
            )
        if folder.exists() and any(folder.iterdir()):
            raise ConfigError(f"{folder} is not empty, and nothing is overwritten: name a new folder")
        write_files(folder, files)
    except (OSError, RuntimeError) as error:
        raise ConfigError(f"cannot write to {folder}: {error}") from error


def _find_private_files(ledger: Ledger, run: RunRow, candidate: Candidate, files: Files) -> dict[str, str]:
    """Return the secret and ignored files that the candidate has not edited, each with the reason.

    A run from a ledger of format 1 stored those along with the rest.
    """
    task_folder = Path(run.task)
    if not task_folder.is_dir():
        task_folder = ledger.run_folder(run.id) / "task"
    listing = list_folder(task_folder, REPOSITORY_LIMIT, [ledger.folder], follow_links=True)
    original = ledger.database.call(candidates.ever_led, run.id)[0]
    edited = ledger.repository.changed(str(original.commit_id), str(candidate.commit_id))

    reasons = dict.fromkeys(listing.ignored_files.keys() & files.keys(), "is ignored by git")
    for name, file in files.items():
        reason = why_secret(name, file.content)
        if reason:
            reasons[name] = reason
    return {name: reasons[name] for name in sorted(reasons.keys() - edited)}
