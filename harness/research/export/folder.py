"""Writing a candidate's files into a new folder."""

from pathlib import Path

from harness.errors import ConfigError
from harness.files import Files, changed_names, write_files
from harness.ledger.run_settings import RunSettings
from harness.research.export.choice import ChosenCandidate
from harness.workspace.listing import list_folder
from harness.workspace.secret_files import why_secret
from harness.workspace.snapshot import REPOSITORY_LIMIT


def export_folder(choice: ChosenCandidate, to: Path) -> dict[str, str]:
    """Write the files into the new or empty folder `to`. Returns those left out, each with the reason."""
    files = choice.files
    left_out = {} if RunSettings.of(choice.run).secrets_left_out else _find_private_files(choice, files)
    exported_files = {name: file for name, file in files.items() if name not in left_out}
    _write_new_folder(to, exported_files, task_folder=choice.run.task)
    return left_out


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


def _find_private_files(choice: ChosenCandidate, files: Files) -> dict[str, str]:
    """Return the secret and ignored files that the candidate has not edited, each with the reason.

    A run from a ledger of format 1 stored those along with the rest.
    """
    ledger = choice.ledger
    task_folder = Path(choice.run.task)
    if not task_folder.is_dir():
        task_folder = ledger.run_folder(choice.run.id) / "task"
    listing = list_folder(task_folder, REPOSITORY_LIMIT, [ledger.folder], follow_links=True)
    edited = changed_names(choice.original, files)

    reasons = dict.fromkeys(listing.ignored_files.keys() & files.keys(), "is ignored by git")
    for name, file in files.items():
        reason = why_secret(name, file.content)
        if reason:
            reasons[name] = reason
    return {name: reasons[name] for name in sorted(reasons.keys() - edited)}
