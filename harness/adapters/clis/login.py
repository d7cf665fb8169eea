"""Lending the user's subscription login to a CLI, whose home folder holds nothing else of the user's."""

import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.adapters.clis.base import Cli
from harness.adapters.clis.events import parse_object
from harness.adapters.clis.folders import write_into_home
from harness.errors import AccountError, NotSetUpError

_NETWORK_VARIABLES = re.compile(r"(?i)(https?|no)_proxy|GOOGLE_CLOUD_PROJECT")
_TOKEN = re.compile(rb'"([\w.~+/=-]{32,})"')


@dataclass(kw_only=True)
class BorrowedLogin:
    """A copy of the user's login for one call: either files, or a token from the environment."""

    users_folder: Path
    """Where the user's own login files are."""
    folder_in_home: str
    """Where the CLI looks for them, relative to its home folder."""
    files: dict[str, bytes]
    environment: Mapping[str, str]
    """The variables that the CLI needs to reach its service."""
    token: str = ""
    _home: Path | None = field(default=None, init=False)
    _replaced_contents: list[bytes] = field(default_factory=list, init=False)

    def copy_into(self, home: Path) -> None:
        """Write the login files into the CLI's home folder."""
        self._home = home
        write_into_home(home / self.folder_in_home, self.files)

    def save_refreshed_tokens(self) -> None:
        """Copy any login file that the CLI has refreshed back to the user's folder.

        A refresh revokes the old token, so the user would be logged out if the new one were lost.
        """
        if self._home is None:
            return
        for name in self.files:
            with suppress(FileNotFoundError):
                self._save_if_refreshed(name, self._home / self.folder_in_home / name)

    def redact(self, output: bytes) -> bytes:
        """Replace every token of this login, present or past, with "[key]"."""
        contents = [*self.files.values(), *self._replaced_contents]
        tokens = [token for content in contents for token in _TOKEN.findall(content)]
        if self.token:
            tokens.append(self.token.encode())
        for token in tokens:
            output = output.replace(token, b"[key]")
        return output

    def _save_if_refreshed(self, name: str, copy: Path) -> None:
        if copy.resolve() != copy or not copy.is_file():
            return
        lent = self.files[name]
        current = copy.read_bytes()
        if current == lent or not _is_refresh(current, lent):
            return
        original = (self.users_folder / name).resolve()
        if original.read_bytes() != lent:  # something else has changed the user's login meanwhile
            return
        with tempfile.NamedTemporaryFile(dir=original.parent, delete=False) as replacement:
            replacement.write(current)
        os.replace(replacement.name, original)
        self._replaced_contents.append(lent)
        self.files[name] = current


def _is_refresh(current: bytes, lent: bytes) -> bool:
    """Whether a changed login file is a refresh, and not a logout or a file that is half written."""
    if parse_object(current) is None:
        return False
    return len(_TOKEN.findall(current)) >= max(len(_TOKEN.findall(lent)), 1)


def borrow_login(cli: Cli) -> BorrowedLogin:
    """Read the user's login for `cli`. Raises a `LinkError` if there is none that may be used.

    API keys are never included, since a CLI that finds one bills it in place of the subscription.
    """
    location = cli.login
    users_folder = Path(_variable(location.folder_variable) or Path.home() / location.folder)
    environment = {name: value for name, value in os.environ.items() if _NETWORK_VARIABLES.fullmatch(name)}
    token = _variable(location.token_variable).strip()
    if location.token_variable and token:
        environment[location.token_variable] = token
        files = {}
    else:
        files = _read_login_files(cli, users_folder)
    return BorrowedLogin(
        users_folder=users_folder,
        folder_in_home=location.folder,
        files=files,
        environment=environment,
        token=token,
    )


def _variable(name: str | None) -> str:
    return os.environ.get(name, "") if name else ""


def _read_login_files(cli: Cli, folder: Path) -> dict[str, bytes]:
    names = cli.login.files
    try:
        files = {name: (folder / name).read_bytes() for name in names if (folder / name).is_file()}
    except OSError as error:
        raise AccountError(f"its login cannot be read: {error}") from error
    if names[0] not in files:
        raise NotSetUpError(f"it is not logged in: {cli.login.advice}")
    if problem := cli.login_problem(files):
        raise AccountError(problem)
    return files
