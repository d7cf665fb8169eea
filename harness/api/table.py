"""A route table, as a program holds it."""

import os
from collections.abc import Mapping
from pathlib import Path

from harness.routing import table as routing
from harness.workspace import find_routes


class Table:
    """A checked route table. `load_table` makes one."""

    def __init__(self, source: Path, environment: Mapping[str, str]) -> None:
        self._environment = dict(environment)
        self._loaded = routing.load_table(source, environment)

    @property
    def chains(self) -> dict[str, tuple[str, ...]]:
        """Each role's links, as `provider:model`."""
        return {role: tuple(map(str, route.chain)) for role, route in self._loaded.routes.items()}


def load_table(
    routes: str | os.PathLike[str] = "default", *, environment: Mapping[str, str] | None = None
) -> Table:
    """By its path, or its name in `routes/`. Keys and addresses come from `environment`, or `os.environ`."""
    return Table(find_routes(os.fspath(routes)), os.environ if environment is None else environment)
