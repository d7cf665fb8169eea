"""The three roles that every run needs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.contracts.contract import Contract, load_contract
from harness.contracts.envelopes import Attack, Proposal, Review
from harness.workspace import folders_named


@dataclass(frozen=True)
class Roles:
    engineer: Contract[Proposal]
    falsifier: Contract[Attack]
    reviewer: Contract[Review]

    @property
    def in_order(self) -> list[Contract[Any]]:
        return [self.engineer, self.falsifier, self.reviewer]


def load_roles(task_folder: Path) -> Roles:
    folders = [task_folder / "agents", *folders_named("agents")]
    return Roles(
        load_contract("engineer", Proposal, folders),
        load_contract("falsifier", Attack, folders),
        load_contract("reviewer", Review, folders),
    )
