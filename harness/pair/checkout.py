"""`UserCheckout`: the git working tree that a pair command works on."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from harness.errors import ConfigError
from harness.workspace.git import Git, is_ignored, is_in_repository
from harness.workspace.listing import is_litter


@dataclass(frozen=True)
class UserCheckout:
    """The user's own git working tree, as opposed to the copies that roles and checks get."""

    root: Path

    @classmethod
    def here(cls) -> Self:
        """The working tree that holds the current folder."""
        if not is_in_repository(Path.cwd()):
            raise ConfigError(f"{Path.cwd()} is in no git repository: change to one, or run git init here")
        top_level = Git(Path.cwd()).line("rev-parse", "--show-toplevel")
        return cls(Path(top_level).resolve())

    def may_create(self, name: str) -> bool:
        """Whether a role may add this file: not a cache, a file that git ignores, or one behind a link."""
        path = self.root / name
        if any(is_litter(part) for part in PurePosixPath(name).parts) or path.resolve() != path:
            return False
        return not is_ignored(Git(self.root), name)
