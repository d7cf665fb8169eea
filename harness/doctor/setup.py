"""Running every check that needs no task: the machine, then the providers, links and routes."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.contracts.contract import Contract
from harness.doctor.check import Check
from harness.doctor.machine import check_git, check_sandbox, open_ledger
from harness.doctor.probes import Probes, apply_allowances, probe_links
from harness.doctor.providers import check_providers
from harness.doctor.routes import check_links, check_route
from harness.paths import folders_named
from harness.routing.policies import load_contracts
from harness.routing.table import RouteTable
from harness.workspace.host import SandboxHost


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The checks of a machine and a table, with what the live check needs to go on from them."""

    checks: list[Check]
    contracts: Mapping[str, Contract[Any]]
    probes: Probes
    has_usable_ledger: bool


async def check_setup(
    table: RouteTable, ledger_folder: Path, task_folder: Path | None = None, has_own_contracts: bool = True
) -> Setup:
    """Check this machine and a route table. A task's folder may hold contracts of its own."""
    contract_folders = folders_named("agents", task_folder)
    if task_folder and has_own_contracts:
        contract_folders = [task_folder / "agents", *contract_folders]
    contracts = load_contracts(table, contract_folders)
    host = SandboxHost([ledger_folder])
    checks = [check_git(), await check_sandbox(host)]
    probes = await probe_links(table, contracts, host)
    with ExitStack() as stack:
        ledger, ledger_check = open_ledger(ledger_folder, stack)
        checks.append(ledger_check)
        if ledger:
            probes = apply_allowances(table, probes, ledger)
        checks += check_providers(table, probes)
        checks += check_links(table, probes)
        checks += [check_route(table, contract, probes, ledger) for contract in contracts.values()]
    return Setup(
        checks=checks, contracts=contracts, probes=probes, has_usable_ledger=ledger_check.status == "ok"
    )
