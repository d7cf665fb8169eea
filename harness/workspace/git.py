"""Read-only git queries about the user's folders."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.errors import ConfigError
from harness.text import clean_text, one_line

# With these, a query neither writes the index nor starts the file monitor that a repository names.
_GIT_COMMAND = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false")
_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


@dataclass(frozen=True)
class Git:
    """The git command, run in one folder."""

    folder: Path

    def output(self, *arguments: str, check: bool = True) -> bytes:
        """Run git and return its stdout. With `check`, a failure raises ConfigError."""
        try:
            process = subprocess.run(
                [*_GIT_COMMAND, *arguments], cwd=self.folder, capture_output=True, stdin=subprocess.DEVNULL
            )
        except OSError as error:
            raise ConfigError(f"git cannot be run in {self.folder}: {error.strerror}") from error
        if check and process.returncode != 0:
            reason = one_line(clean_text(process.stderr)) or "it found nothing"
            raise ConfigError(f"git {arguments[0]}, in {self.folder}: {reason}")
        return process.stdout

    def line(self, *arguments: str, check: bool = True) -> str:
        """Run a git command that prints one line, and return that line."""
        return os.fsdecode(self.output(*arguments, check=check).rstrip(b"\n"))

    def names(self, *arguments: str) -> list[str]:
        """Run a git command that has `-z` among its arguments, and return the entries that it prints."""
        return [os.fsdecode(name) for name in self.output(*arguments).split(b"\0") if name]


def is_in_repository(folder: Path) -> bool:
    """Whether the folder, or one above it, has a `.git`."""
    return any(os.path.lexists(ancestor / ".git") for ancestor in (folder, *folder.parents))


def ignored_by_repository(folder: Path) -> set[str] | None:
    """The files and whole folders under `folder` that its repository ignores.

    Returns None if the folder is in no repository that git will read. It does so too if the folder is
    itself ignored, since then those rules say nothing about which of its files matter.
    """
    if not is_in_repository(folder):
        return None
    try:
        names = Git(folder).names(*_LIST_IGNORED)
    except ConfigError:
        return None
    if "./" in names:
        return None
    return {name.rstrip("/") for name in names}


def ignored_by_gitignore_files(folder: Path) -> set[str]:
    """The files and whole folders that the `.gitignore` files under `folder` name. It needs no repository."""
    with TemporaryDirectory() as empty_repository:
        Git(Path(empty_repository)).output("init", "--quiet", "--bare", "--template=")
        names = Git(folder).names(f"--git-dir={empty_repository}", "--work-tree=.", *_LIST_IGNORED)
    return {name.rstrip("/") for name in names}
