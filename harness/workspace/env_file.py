"""The file of NAME=value lines that holds the user's keys: finding it, trusting it and reading it.

A command that the user starts looks its values up in an `Environment`, and never puts them in `os.environ`.
So no check, agent or metered program inherits one, and the file cannot set a proxy or a PATH.
"""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from io import StringIO
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from harness.config import read_text
from harness.errors import ConfigError
from harness.paths import nearest_workspace
from harness.text import say
from harness.workspace.git import Git, is_in_repository

ENV_FILE = ".env"
FILE_VARIABLE = "HARNESS_ENV_FILE"
"""Names a file to read in place of the workspace's. If it is set and empty, none is read."""
_ONLY_FOR_TICKS = re.compile(
    r"PATH|DASK_\w+|SSL_CERT_\w+|HARNESS_(SANDBOX|PYTHON|LEDGER)|\w+_OAUTH_TOKEN|(?i:\w+_proxy)"
)
"""The settings that are read from `os.environ` alone."""
_ROOT = 0
_say_once = cache(say)


class Environment(dict[str, str]):
    """The shell's variables, and those of an env file that the shell leaves unset or empty."""

    def __init__(self, shell: Mapping[str, str], path: Path, file: Mapping[str, str]) -> None:
        self.shell = dict(shell)
        self.from_file = {name: value for name, value in file.items() if not shell.get(name)}
        self._path = path
        self._file = file
        super().__init__(self.shell | self.from_file)

    def may_send(self, key: str, *, url_variable: str) -> bool:
        """Whether a key may go to the address in a variable. Says so if not.

        An address from the file gets only a key that the file holds too.
        """
        if not key or url_variable not in self.from_file or key in map(str.strip, self._file.values()):
            return True
        _say_once(
            f"warning: {url_variable} in {self._path} is not used, since the key comes from your shell: "
            "set both in one place"
        )
        return False


def read_environment(task: Path | None = None, shell: Mapping[str, str] = os.environ) -> Mapping[str, str]:
    """Return the variables in which to look up keys, base URLs and notices, and say which the file gave."""
    path = find_env_file(task, shell)
    if path is None:
        return shell
    try:
        file = dict(read_env_file(path))
    except ConfigError as error:
        if FILE_VARIABLE in os.environ:
            raise
        # The file may be another program's, and the shell may have all that this command needs.
        _say_once(f"warning: {error}; none of that file is used")
        return shell
    if unused := [name for name in file if _ONLY_FOR_TICKS.fullmatch(name) and name not in shell]:
        _say_once(f"warning: only a schedule takes {', '.join(unused)} from {path}: set it in your shell")
    usable = {name: value for name, value in file.items() if value and not _ONLY_FOR_TICKS.fullmatch(name)}
    environment = Environment(shell, path, usable)
    if environment.from_file:
        _say_once(f"{path} sets {', '.join(environment.from_file)}")
    return environment


def find_env_file(task: Path | None = None, shell: Mapping[str, str] = os.environ) -> Path | None:
    """The file that `HARNESS_ENV_FILE` names, else the workspace's `.env`, else that of the current folder.

    The last is not for a folder in a git repository, whose `.env` holds that project's keys and not ours.
    """
    if FILE_VARIABLE in os.environ:
        named = os.environ[FILE_VARIABLE]
        return Path(os.path.abspath(os.path.expanduser(named))) if named else None
    if workspace := nearest_workspace(task):
        return own_env_file(workspace)
    if not is_in_repository(Path.cwd()):
        return own_env_file(Path.cwd())
    if os.path.isfile(ENV_FILE) and not any(shell[name] for name in shell if name.endswith("_API_KEY")):
        _say_once(f"warning: a repository's own .env is not read; to use its keys, set {FILE_VARIABLE}=.env")
    return None


def own_env_file(folder: Path) -> Path | None:
    """A folder's `.env`, if the user made it. None if it came with a clone, or is another user's."""
    path = folder / ENV_FILE
    if not os.path.isfile(path):
        return None
    user = os.geteuid()
    if user != _ROOT and path.lstat().st_uid not in (user, _ROOT):
        reason = "another user owns it"
    elif _may_be_tracked(folder):
        reason = "git tracks it, or cannot say"
    else:
        return path
    _say_once(f"warning: {path} is not read, since {reason}; if it is yours, name it in {FILE_VARIABLE}")
    return None


def _may_be_tracked(folder: Path) -> bool:
    if not is_in_repository(folder):
        return False
    try:
        return bool(Git(folder).names("ls-files", "-z", "--", f":(icase){ENV_FILE}"))
    except ConfigError:
        return True


def read_env_file(path: Path) -> Iterator[tuple[str, str]]:
    """Yield each variable's name and value. Nothing in a value is expanded.

    A bad line raises only after every good one is yielded, so that a notice of the error can still be sent.
    """
    bad_line_numbers = []
    for binding in parse_stream(StringIO(read_text(path))):
        if _is_malformed(binding):
            bad_line_numbers.append(_line_number(binding))
        elif binding.key and binding.value is not None:
            yield binding.key, binding.value
    if bad_line_numbers:  # the line itself is not shown, since it may be a key
        raise ConfigError(f"{path}, line {bad_line_numbers[0]}: expected NAME=value")


def _is_malformed(binding: Binding) -> bool:
    if binding.error:
        return True
    return bool(binding.key) and (binding.value is None or "\0" in binding.original.string)


def _line_number(binding: Binding) -> int:
    """The line on which a binding ends. Its text begins with any blank lines before it."""
    return binding.original.line + binding.original.string.rstrip().count("\n")
