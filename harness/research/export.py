"""Writing a candidate's files into a new folder."""

from dataclasses import dataclass
from pathlib import Path

from harness.errors import ConfigError
from harness.files import Files, write_files
from harness.ledger import campaign, candidates, runs
from harness.ledger.candidates import Candidate
from harness.ledger.runs import RunRow
from harness.ledger.store import Ledger
from harness.workspace.listing import list_folder
from harness.workspace.secret_files import why_secret
from harness.workspace.snapshot import REPOSITORY_LIMIT


@dataclass(frozen=True)
class Exported:
    candidate: Candidate
    run: RunRow
    left_out: dict[str, str]


def export(ledger: Ledger, wanted: str | None, to: Path) -> Exported:
    """`wanted` is a candidate's id, or a run's for its best. None is the best of the latest task."""
    read = ledger.database.call
    if wanted:
        found = read(candidates.find, wanted) or next(reversed(read(candidates.leaders, wanted)), None)
    else:
        found = read(campaign.latest_best)
    if found is None:
        raise ConfigError(f"no such candidate or run in {ledger.folder}")
    if found.commit_id is None:
        raise ConfigError(f"{found.id} has no files: its outcome is {found.status}")
    run = read(runs.find, found.run_id)
    files = ledger.repository.read(found.commit_id)
    assert run
    left_out = {} if run.settings.get("secrets_left_out") else _not_for_export(ledger, run, found, files)
    try:
        if to.resolve().is_relative_to(run.task):
            raise ConfigError(f"{to} is inside the task, and would become part of it: name a folder outside")
        if to.exists() and any(to.iterdir()):
            raise ConfigError(f"{to} is not empty, and nothing is overwritten: name a new folder")
        write_files(to, {name: file for name, file in files.items() if name not in left_out})
    except (OSError, RuntimeError) as error:
        raise ConfigError(f"cannot write to {to}: {error}") from error
    return Exported(found, run, left_out)


def _not_for_export(ledger: Ledger, run: RunRow, candidate: Candidate, files: Files) -> dict[str, str]:
    """A run from a ledger of format 1 stored secret and ignored files along with the rest."""
    folder = Path(run.task) if Path(run.task).is_dir() else ledger.run_folder(run.id) / "task"
    ignored = list_folder(folder, REPOSITORY_LIMIT, [ledger.folder], follow_links=True).ignored_files
    original = ledger.database.call(candidates.ever_led, run.id)[0]
    edited = ledger.repository.changed(str(original.commit_id), str(candidate.commit_id))
    reasons = dict.fromkeys(ignored.keys() & files.keys(), "is ignored by git")
    reasons |= {name: reason for name, file in files.items() if (reason := why_secret(name, file.content))}
    return {name: reasons[name] for name in sorted(reasons.keys() - edited)}
