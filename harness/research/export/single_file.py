"""Writing a candidate out as one new file: a patch for `git apply`, or its log."""

from pathlib import Path

from harness.errors import ConfigError
from harness.ledger import candidates
from harness.research.export.choice import ChosenCandidate
from harness.workspace.commits import patch_between
from harness.workspace.git import Git


def export_patch(choice: ChosenCandidate, path: Path) -> None:
    """Write a new file that leads from the task's files as the run found them to the candidate's."""
    choice.promotions()  # refuses a candidate that was not promoted
    prefix = _prefix_of(Path(choice.run.task))
    changes = choice.changes_of(choice.candidate)
    before = {prefix + name: choice.original[name] for name in changes if name in choice.original}
    after = {prefix + name: file for name, file in changes.items() if file}
    _write_new_file(path, patch_between(before, after))


def export_log(choice: ChosenCandidate, path: Path) -> None:
    """Write a new file with what the candidate printed when it was scored."""
    log = choice.ledger.database.call(candidates.log_of, choice.candidate)
    if not log:
        raise ConfigError(f"{choice.candidate.id} has no log: it is no change, or it printed nothing")
    _write_new_file(path, log.encode(errors="replace"))


def _write_new_file(path: Path, content: bytes) -> None:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError as error:
        raise ConfigError(f"{path} exists, and nothing is overwritten: name a new file") from error
    except OSError as error:
        raise ConfigError(f"cannot write to {path}: {error.strerror}") from error


def _prefix_of(folder: Path) -> str:
    """The folder's path from the top of its repository, if it has one. `git apply` counts from there."""
    return Git(folder).line("rev-parse", "--show-prefix", check=False) if folder.is_dir() else ""
