"""The roles of a research run: the three that it needs, and any others that its route table names."""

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
from harness.ledger.rebuilds import REBUILD
from harness.paths import SHIPPED, folders_named
from harness.routing.policies import load_contracts
from harness.routing.table import RouteTable


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The contract of each role in a run."""

    engineers: dict[str, Contract[Proposal]]
    """By name: "engineer", and then those of the routes with `role = "engineer"`."""
    falsifier: Contract[Attack]
    reviewer: Contract[Review]
    others: dict[str, Contract[Any]]
    """The optional roles, by name."""

    @property
    def engineer(self) -> Contract[Proposal]:
        """The first engineer, which every run has."""
        return self.engineers["engineer"]

    @property
    def judges(self) -> list[Contract[Any]]:
        """The falsifier and the reviewer, in the order in which they are asked."""
        return [self.falsifier, self.reviewer]

    @property
    def proposers(self) -> dict[str, Contract[Any]]:
        """The engineers and the specialists, by name."""
        return {contract.role: contract for contract in self.taking_part if contract.proposes}

    @property
    def taking_part(self) -> list[Contract[Any]]:
        """Every role, the engineers and judges first."""
        return [*self.engineers.values(), *self.judges, *self.others.values()]

    @property
    def advisers(self) -> list[Contract[Advice | Dissection]]:
        """The roles whose answers go into other roles' briefs."""
        return [contract for contract in self.others.values() if contract.envelope in (Advice, Dissection)]

    @property
    def operator(self) -> Contract[SpendRequest] | None:
        """The role that decides whether a candidate is worth the costly steps."""
        return self.others.get("operator")

    def keeping(self, is_wanted: Callable[[str], bool]) -> Self:
        """Return a copy with only the optional roles whose names pass the test."""
        others = {role: contract for role, contract in self.others.items() if is_wanted(role)}
        return replace(self, others=others)


def load_roles(task_folder: Path, table: RouteTable, has_own_contracts: bool = True) -> Roles:
    """Load the contract of each research role that the table routes. The task's own contracts come first."""
    own_folders = [task_folder / "agents"] if has_own_contracts else []
    contracts = load_contracts(table, [*own_folders, *folders_named("agents", task_folder)])
    for role in CORE_ROLES:
        if role not in contracts:
            raise ConfigError(f"{table.source}: routes.{role}: missing; add it, with a chain")
    engineers = {role: contracts.pop(role) for role in table.engineers}
    falsifier = contracts.pop("falsifier")
    reviewer = contracts.pop("reviewer")
    others = {role: contract for role, contract in contracts.items() if contract.is_research}
    if REBUILD in others and others[REBUILD].proposes:
        raise ConfigError(
            f"{table.source}: routes.{REBUILD}: that name is kept for candidates that no model proposed; "
            "rename the route and its contract"
        )
    return Roles(engineers=engineers, falsifier=falsifier, reviewer=reviewer, others=others)


def idle_roles(
    task_folder: Path, table: RouteTable, roles: Roles, has_own_contracts: bool = True
) -> Iterator[str]:
    """Yield a warning for each of the user's own contracts that looks meant for a run, but takes no part."""
    active_roles = {contract.role for contract in roles.taking_part}
    user_folders = folders_named("agents", task_folder)[:-1]  # the last holds the shipped contracts
    own_folders = [task_folder / "agents"] if has_own_contracts else []
    for folder in (*own_folders, *user_folders):
        for file in sorted(folder.glob("*.md")):
            role = file.stem
            if role in active_roles or (SHIPPED / "agents" / file.name).exists():
                continue
            if role not in table.routes:
                yield f"{file} takes no part, as the table has no [routes.{role}]"
            elif folder.parent == task_folder:
                yield f"{file} takes no part, as its front matter has no decisions"
