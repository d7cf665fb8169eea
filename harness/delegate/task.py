"""Who may take a delegated task: its route, less the driver, and less what cannot do it."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass, replace

from harness.adapters.links import Link
from harness.config import suggest
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import Prose
from harness.errors import ConfigError
from harness.paths import folders_named
from harness.routing.call import mode_of
from harness.routing.policies import MOST_MODELS, by_model, load_contracts
from harness.routing.table import RouteTable


@dataclass(frozen=True)
class DelegatedTask:
    contract: Contract[Prose]
    table: RouteTable
    """With the errand's route as it will be taken."""
    passed_over: Link | None
    """The route's first link, if that is the driver."""

    @property
    def chain(self) -> tuple[Link, ...]:
        return self.table.routes[self.contract.role].chain


def delegable(table: RouteTable) -> dict[str, Contract[Prose]]:
    contracts = load_contracts(table, folders_named("agents"))
    return {name: contract for name, contract in contracts.items() if contract.envelope is Prose}


def plan_errand(table: RouteTable, name: str, drivers: Collection[str], write: bool) -> DelegatedTask:
    if name not in (contracts := delegable(table)):
        advice = suggest(name, contracts) if contracts else "it has only research roles"
        raise ConfigError(f"{table.source} has no route {name!r} to delegate to; {advice}")
    contract = contracts[name]
    route = table.routes[name]
    if write:
        if contract.policy.mode == "web" or contract.policy.output == "image":
            raise ConfigError(f"--write widens a route that reads files, and {name} does not")
        contract = replace(contract, policy=contract.policy.model_copy(update={"mode": "write"}))
        route = replace(route, mode="write")

    def drives(link: Link) -> bool:
        return link.provider in table.clis and table.clis[link.provider].api in drivers

    links = [link for first in route.chain for link in (route.alternative if drives(first) else [first])]
    links = [
        link for i, link in enumerate(links) if not drives(link) and str(link) not in map(str, links[:i])
    ]
    if not links:
        raise ConfigError(
            f"{route.chain[0].provider} is running this command, and work is never handed back to it: "
            f"give routes.{name} an alternative in {table.source}"
        )
    models = by_model(links)
    if any(map(drives, route.chain)):  # an alternative that is not set up must not push out what is
        models.sort(key=lambda same: not any(_is_set_up(table, link) for link in same))
    most = 1 if write else MOST_MODELS[contract.policy.substitution]
    allowed = [link for model in models[:most] for link in model]
    chain = [link for link in links if link in allowed]
    if mode_of(contract, route) == "write":
        chain = [link for link in chain if link.provider in table.clis][: 1 if write else None]
    if not chain:
        raise ConfigError(
            f"{table.source}: routes.{name}: only an agent CLI can write files, "
            f"and it has none for {links[0].model}"
        )
    routes = {name: replace(route, chain=tuple(chain))}
    return DelegatedTask(
        contract, replace(table, routes=routes), route.chain[0] if drives(route.chain[0]) else None
    )


def _is_set_up(table: RouteTable, link: Link) -> bool:
    api = table.billed_by(link)
    cli = table.clis.get(link.provider)
    return not (api and api.lacks_key) and not (cli and not shutil.which(cli.command))
