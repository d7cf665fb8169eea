"""The three roles that every run needs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.contracts.contract import Contract
from harness.contracts.envelopes import ENVELOPES, Attack, Proposal, Review
from harness.errors import ConfigError
from harness.routing.policies import load_contracts
from harness.routing.table import RouteTable
from harness.workspace import folders_named


@dataclass(frozen=True)
class Roles:
    engineer: Contract[Proposal]
    falsifier: Contract[Attack]
    reviewer: Contract[Review]

    @property
    def in_order(self) -> list[Contract[Any]]:
        return [self.engineer, self.falsifier, self.reviewer]


def load_roles(task_folder: Path, table: RouteTable) -> Roles:
    contracts = load_contracts(table, [task_folder / "agents", *folders_named("agents")])
    if missing := [role for role in ENVELOPES if role not in contracts]:
        raise ConfigError(f"{table.source}: routes.{missing[0]}: missing; add it, with a chain")
    return Roles(**{role: contracts[role] for role in ENVELOPES})
