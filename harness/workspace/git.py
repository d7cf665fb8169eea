"""Questions put to git about the user's folders. It is never asked to write there."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.errors import ConfigError
from harness.text import one_line

_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


@dataclass(frozen=True)
class Git:
    """The git command, run in one folder."""

    folder: Path

    def output(self, *arguments: str, check: bool = True) -> bytes:
        """What it prints. With `check`, a failure is an error."""
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments],
                cwd=self.folder,
                capture_output=True,
                stdin=subprocess.DEVNULL,
            )
        except OSError as error:
            raise ConfigError(f"git cannot be run in {self.folder}: {error.strerror}") from error
        if check and done.returncode:
            said = one_line(done.stderr.decode(errors="replace")) or "it found nothing"
            raise ConfigError(f"git {arguments[0]}, in {self.folder}: {said}")
        return done.stdout

    def line(self, *arguments: str, check: bool = True) -> str:
        return os.fsdecode(self.output(*arguments, check=check).rstrip(b"\n"))

    def names(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return [os.fsdecode(name) for name in self.output(*arguments).split(b"\0") if name]


def ignored_by_repository(folder: Path) -> set[str] | None:
    """The files and whole folders under `folder` that its repository ignores.

    None if it is in no repository that git will read, or if it is itself ignored, since then those rules
    say nothing about which of its files matter.
    """
    if not any(os.path.lexists(place / ".git") for place in (folder, *folder.parents)):
        return None
    try:
        names = Git(folder).names(*_LIST_IGNORED)
    except ConfigError:
        return None
    return None if "./" in names else {name.rstrip("/") for name in names}


def ignored_by_own_rules(folder: Path) -> set[str]:
    """The files and whole folders that the `.gitignore` files under `folder` name, with no repository."""
    with TemporaryDirectory() as empty:
        Git(Path(empty)).output("init", "--quiet", "--bare", "--template=")
        names = Git(folder).names(f"--git-dir={empty}", "--work-tree=.", *_LIST_IGNORED)
    return {name.rstrip("/") for name in names}
