"""The roles of a run: three that it needs, and any others that its table routes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from harness.contracts.contract import Contract
from harness.contracts.envelopes.research import (
    CORE_ROLES,
    Advice,
    Attack,
    Dissection,
    Proposal,
    Review,
    SpendRequest,
)
from harness.errors import ConfigError
from harness.paths import SHIPPED, folders_named
from harness.routing.policies import load_contracts
from harness.routing.table import RouteTable


@dataclass(frozen=True)
class Roles:
    engineer: Contract[Proposal]
    falsifier: Contract[Attack]
    reviewer: Contract[Review]
    others: dict[str, Contract[Any]]

    @property
    def core(self) -> list[Contract[Any]]:
        return [self.engineer, self.falsifier, self.reviewer]

    @property
    def taking_part(self) -> list[Contract[Any]]:
        return [*self.core, *self.others.values()]

    @property
    def advisers(self) -> list[Contract[Advice | Dissection]]:
        return [other for other in self.others.values() if other.envelope in (Advice, Dissection)]

    @property
    def operator(self) -> Contract[SpendRequest] | None:
        return self.others.get("operator")

    def keeping(self, wanted: Callable[[str], bool]) -> Self:
        return replace(self, others={role: other for role, other in self.others.items() if wanted(role)})


def load_roles(task_folder: Path, table: RouteTable) -> Roles:
    contracts = load_contracts(table, [task_folder / "agents", *folders_named("agents", task_folder)])
    if missing := [role for role in CORE_ROLES if role not in contracts]:
        raise ConfigError(f"{table.source}: routes.{missing[0]}: missing; add it, with a chain")
    core = {role: contracts.pop(role) for role in CORE_ROLES}
    return Roles(**core, others={role: other for role, other in contracts.items() if other.is_research})


def idle_roles(task_folder: Path, table: RouteTable, roles: Roles) -> Iterator[str]:
    """Contracts of the user's own that look meant for a run, and take no part in it."""
    taking_part = {contract.role for contract in roles.taking_part}
    for folder in (task_folder / "agents", *folders_named("agents", task_folder)[:-1]):
        for file in sorted(folder.glob("*.md")):
            if file.stem in taking_part or (SHIPPED / "agents" / file.name).exists():
                continue
            if file.stem not in table.routes:
                yield f"{file} takes no part, as the table has no [routes.{file.stem}]"
            elif folder.parent == task_folder:
                yield f"{file} takes no part, as its front matter has no decisions"
