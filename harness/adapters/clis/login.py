"""Lending a CLI its subscription, in a home folder that has nothing else of the user's."""

import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.adapters.clis.base import Cli
from harness.adapters.http.exchange import parse_json
from harness.errors import AccountError, NotSetUpError, TransientError

_NETWORK_VARIABLES = re.compile(r"(?i)(https?|no)_proxy|GOOGLE_CLOUD_PROJECT")
_TOKEN = re.compile(rb'"([\w.~+/=-]{32,})"')


@dataclass
class BorrowedLogin:
    source: Path
    folder: str
    files: dict[str, bytes]
    environment: Mapping[str, str]
    token: str
    _home: Path | None = None
    _earlier: list[bytes] = field(default_factory=list)

    def lay_in(self, home: Path) -> None:
        self._home = home
        for name, content in self.files.items():
            (path := home / self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            if path.resolve() != path:  # an earlier turn had this home
                raise TransientError(f"it left a link at {name}")
            path.write_bytes(content)

    def take_back(self) -> None:
        """A refresh ends the old token, so the user would be logged out if the new one stayed here."""
        for name, lent in self.files.items() if self._home else ():
            copy = Path(str(self._home), self.folder, name)
            original = (self.source / name).resolve()
            with suppress(FileNotFoundError):
                now = copy.read_bytes() if copy.resolve() == copy and copy.is_file() else lent
                if now != lent and _is_refresh(now, lent) and original.read_bytes() == lent:
                    with tempfile.NamedTemporaryFile(dir=original.parent, delete=False) as fresh:
                        fresh.write(now)
                    os.replace(fresh.name, original)
                    self._earlier.append(lent)
                    self.files[name] = now

    def scrub(self, output: bytes) -> bytes:
        tokens = [
            token for content in (*self.files.values(), *self._earlier) for token in _TOKEN.findall(content)
        ]
        for token in filter(None, [*tokens, self.token.encode()]):
            output = output.replace(token, b"[key]")
        return output


def _is_refresh(now: bytes, lent: bytes) -> bool:
    """And not a logout, or a file that is half written."""
    return isinstance(parse_json(now), dict) and len(_TOKEN.findall(now)) >= max(len(_TOKEN.findall(lent)), 1)


def borrow_login(cli: Cli) -> BorrowedLogin:
    """API keys are never part of it: a CLI that finds one bills it in place of the subscription."""
    login = cli.login
    source = Path(os.environ.get(login.moved_by or "") or Path.home() / login.folder)
    environment = {name: value for name, value in os.environ.items() if _NETWORK_VARIABLES.fullmatch(name)}
    if login.token_variable and (token := os.environ.get(login.token_variable, "").strip()):
        return BorrowedLogin(source, login.folder, {}, environment | {login.token_variable: token}, token)
    try:
        files = {name: (source / name).read_bytes() for name in login.files if (source / name).is_file()}
    except OSError as error:
        raise AccountError(f"its login cannot be read: {error}") from error
    if login.files[0] not in files:
        raise NotSetUpError(f"it is not logged in: {login.advice}")
    if fault := cli.check_login(files):
        raise AccountError(fault)
    return BorrowedLogin(source, login.folder, files, environment, "")
