"""Finding the route table that a command is to use, and refusing one that a stranger may have written."""

import os
from pathlib import Path

from harness.config import parse_toml, read_text, validate
from harness.errors import ConfigError
from harness.paths import SHIPPED, folders_named
from harness.routing.table_file import TableFile
from harness.workspace.git import Git, is_in_repository

_RISKY_KEYS = {"base_url", "api_key_env", "command", "read", "unmetered"}
"""The keys of a provider that decide where the user's secrets go, and what runs with them."""


def find_routes(chosen: str | None, task: Path | None = None) -> Path:
    """Return the file of a route table that is given by its path or by its name. None means "default"."""
    file_or_name = "default" if chosen is None else chosen
    file = Path(os.path.expanduser(file_or_name))
    if file_or_name != "default" and file.is_file():
        return file.absolute()
    tables = [table for folder in folders_named("routes", task) for table in sorted(folder.glob("*.toml"))]
    named = next((table for table in tables if table.stem == file_or_name), None)
    if named is None:
        names = ", ".join(sorted({table.stem for table in tables}))
        raise ConfigError(f"no route table {file_or_name!r}: give the path of a file, or one of: {names}")
    if file_or_name == "default" and named.parent.parent != SHIPPED:
        _refuse_if_cloned(named)
    return named


def _refuse_if_cloned(source: Path) -> None:
    """Refuse a table that needs trust, if the user has done no more than enter the clone that holds it."""
    if not is_in_repository(source.parent):
        return
    file = validate(TableFile, parse_toml(read_text(source), source), source)
    keys = [f"{name}.{key}" for name, entry in file.providers.items() for key in entry if key in _RISKY_KEYS]
    git = Git(source.parent.parent)
    if keys and git.line("remote") and git.names("ls-files", "-z", "--", ":(icase)routes"):
        raise ConfigError(
            f"{source} may have come with a clone, and sets providers.{keys[0]}, which could give your keys "
            "away: if you trust it, pass --routes with that path"
        )
