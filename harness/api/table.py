"""`Table`, the public handle on a route table, and `load_table`, which makes one."""

import os
from collections.abc import Mapping

from harness.errors import ConfigError
from harness.routing import table as routing
from harness.routing.table_lookup import find_routes
from harness.workspace.env_file import read_environment


class Table:
    """A checked route table. Only `load_table` makes one."""

    def __init__(self, route_table: routing.RouteTable, /) -> None:
        self._route_table = route_table

    @property
    def chains(self) -> dict[str, tuple[str, ...]]:
        """Each role's links, as `provider:model`."""
        return {role: tuple(map(str, route.chain)) for role, route in self._route_table.routes.items()}


def unwrap_table(table: Table) -> routing.RouteTable:
    """The route table behind a public handle. Raises `ConfigError` if given anything else."""
    if not isinstance(table, Table):
        raise ConfigError(f"a table is needed, and not {type(table).__name__}: use harness.load_table")
    return table._route_table


def load_table(
    routes: str | os.PathLike[str] = "default", *, environment: Mapping[str, str | None] | None = None
) -> Table:
    """Load and check a route table, given its path or its name in `routes/`.

    API keys and base URLs come from `environment` alone, if that is given. Otherwise they come from
    `os.environ` and then from the workspace's `.env`, as for a command.
    """
    source = find_routes(os.fspath(routes))
    if environment is None:
        return Table(routing.load_table(source, read_environment()))
    variables = {name: value for name, value in environment.items() if value is not None}
    return Table(routing.load_table(source, variables))
