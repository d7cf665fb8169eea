"""A route table, as a program holds it."""

import os
from collections.abc import Mapping

from harness.errors import ConfigError
from harness.paths import find_routes
from harness.routing import table as routing


class Table:
    """A checked route table. Only `load_table` makes one."""

    def __init__(self, loaded: routing.RouteTable, /) -> None:
        self._loaded = loaded

    @property
    def chains(self) -> dict[str, tuple[str, ...]]:
        """Each role's links, as `provider:model`."""
        return {role: tuple(map(str, route.chain)) for role, route in self._loaded.routes.items()}


def contents_of(table: Table) -> routing.RouteTable:
    if not isinstance(table, Table):
        raise ConfigError(f"a table is needed, and not {type(table).__name__}: use harness.load_table")
    return table._loaded


def load_table(
    routes: str | os.PathLike[str] = "default", *, environment: Mapping[str, str] | None = None
) -> Table:
    """By its path, or its name in `routes/`. Keys and addresses come from `environment`, or `os.environ`."""
    source = find_routes(os.fspath(routes))
    return Table(routing.load_table(source, os.environ if environment is None else environment))
