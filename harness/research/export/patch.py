"""Writing a promoted candidate's changes as a patch, for `git apply`."""

from pathlib import Path

from harness.errors import ConfigError
from harness.research.export.choice import Choice
from harness.workspace.commits import patch_between
from harness.workspace.git import Git


def export_patch(choice: Choice, path: Path) -> None:
    """Write a new file that leads from the task's files as the run found them to the candidate's."""
    choice.promotions()  # refuses a candidate that was not promoted
    prefix = _prefix_of(Path(choice.run.task))
    changes = choice.changes_of(choice.candidate)
    before = {prefix + name: choice.original[name] for name in changes if name in choice.original}
    after = {prefix + name: file for name, file in changes.items() if file}
    patch = patch_between(before, after)
    try:
        with path.open("xb") as file:
            file.write(patch)
    except FileExistsError as error:
        raise ConfigError(f"{path} exists, and nothing is overwritten: name a new file") from error
    except OSError as error:
        raise ConfigError(f"cannot write to {path}: {error.strerror}") from error


def _prefix_of(folder: Path) -> str:
    """The folder's path from the top of its repository, if it has one. `git apply` counts from there."""
    return Git(folder).line("rev-parse", "--show-prefix", check=False) if folder.is_dir() else ""
