"""The routes that take delegated work, and which of a route's links may take one task."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from harness.adapters.links import Link
from harness.agent.agent import may_use_tools
from harness.config import suggest
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import Prose
from harness.errors import ConfigError
from harness.paths import folders_named
from harness.routing.call import mode_of
from harness.routing.policies import MOST_MODELS, by_model, load_contracts
from harness.routing.table import Route, RouteTable


@dataclass(frozen=True, kw_only=True)
class ListedRoute:
    """One entry of `harness delegate --list`. The fields are the keys of its JSON."""

    route: str
    mode: str
    chain: list[str]
    alternative: list[str]
    why: str


@dataclass(frozen=True, kw_only=True)
class DelegatedTask:
    """A route, narrowed to the links that may take this task."""

    contract: Contract[Prose]
    table: RouteTable
    """The user's table, with only the narrowed route in it."""
    passed_over: Link | None
    """The route's first link, if that was left out because it is the driver."""
    lacks_write_flag: bool
    """Whether the route would write, but goes to a model with our tools, and `--write` was not given."""

    @property
    def role(self) -> str:
        return self.contract.role

    @property
    def chain(self) -> tuple[Link, ...]:
        return self.table.routes[self.role].chain

    @property
    def writes_files(self) -> bool:
        return mode_of(self.contract, self.table.routes[self.role]) == "write"

    @property
    def makes_image(self) -> bool:
        return self.contract.policy.output == "image"

    @property
    def has_tools(self) -> bool:
        """Whether a link that is no agent CLI may work in turns."""
        return may_use_tools(self.contract, self.table)

    def is_cli(self, link: Link) -> bool:
        return link.provider in self.table.clis


def list_routes(table: RouteTable) -> list[ListedRoute]:
    """Describe each route that takes delegated work."""
    listing = []
    for name, contract in _delegable_contracts(table).items():
        route = table.routes[name]
        entry = ListedRoute(
            route=name,
            mode="image" if contract.policy.output == "image" else mode_of(contract, route),
            chain=[str(link) for link in route.chain],
            alternative=[str(link) for link in route.alternative],
            why=route.why,
        )
        listing.append(entry)
    return listing


def plan_task(table: RouteTable, name: str, *, drivers: Collection[str], write: bool) -> DelegatedTask:
    """Narrow the route `name` to the links that may take a task.

    `drivers` are the CLIs that are running this command. `write` lets a read route, or a model with our
    tools, edit files, which leaves the task with one link and no fallback.
    """
    contract = _contract_for(table, name)
    route = table.routes[name]
    if write:
        contract = _allowed_to_write(contract, route)
        route = replace(route, mode="write")
    driver_providers = {provider for provider, cli in table.clis.items() if cli.api in drivers}

    links = _links_without_drivers(route, driver_providers)
    if not links:
        raise ConfigError(
            f"{route.chain[0].provider} is running this command, and work is never handed back to it: "
            f"give routes.{name} an alternative in {table.source}"
        )
    models = by_model(links)
    if any(link.provider in driver_providers for link in route.chain):
        # An alternative that is not set up must not push out a model that is.
        models.sort(key=lambda model_links: not any(_is_set_up(table, link) for link in model_links))
    max_models = 1 if write else MOST_MODELS[contract.policy.substitution]
    chain = _links_to(models[:max_models], links)

    lacks_write_flag = False
    if mode_of(contract, route) == "write":
        writers = _links_that_write(table, contract, route, chain)
        lacks_write_flag = not write and any(link.provider not in table.clis for link in writers)
        if lacks_write_flag:
            route = replace(route, mode="read")
        else:
            chain = writers
    if write:
        chain = [link for link in chain if _is_set_up(table, link)][:1] or chain
    if not chain:
        raise ConfigError(
            f"{table.source}: routes.{name}: only an agent CLI, or a model with tools and turns, "
            f"can write files, and it has none for {links[0].model}"
        )
    first_link = route.chain[0]
    return DelegatedTask(
        contract=contract,
        table=replace(table, routes={name: replace(route, chain=tuple(chain))}),
        passed_over=first_link if first_link.provider in driver_providers else None,
        lacks_write_flag=lacks_write_flag,
    )


def _links_that_write(
    table: RouteTable, contract: Contract[Prose], route: Route, chain: Sequence[Link]
) -> list[Link]:
    """The chain's agent CLIs or, if none of those is set up, its links that take our tools.

    Never both, since a CLI works in the folder itself and the tools work in a copy.
    """

    def has_tools(link: Link) -> bool:
        return may_use_tools(contract, replace(table, routes={contract.role: replace(route, chain=(link,))}))

    clis = [link for link in chain if link.provider in table.clis]
    if any(_is_set_up(table, link) for link in clis):
        return clis
    return list(filter(has_tools, chain)) or clis


def _delegable_contracts(table: RouteTable) -> dict[str, Contract[Prose]]:
    """The contracts of the roles that answer in prose, by role. The others belong to a workflow."""
    contracts = load_contracts(table, folders_named("agents"))
    return {name: contract for name, contract in contracts.items() if contract.envelope is Prose}


def _contract_for(table: RouteTable, name: str) -> Contract[Prose]:
    contracts = _delegable_contracts(table)
    if name not in contracts:
        advice = suggest(name, contracts) if contracts else "it has only research roles"
        raise ConfigError(f"{table.source} has no route {name!r} to delegate to; {advice}")
    return contracts[name]


def _allowed_to_write(contract: Contract[Prose], route: Route) -> Contract[Prose]:
    if contract.policy.mode == "web" or contract.policy.output == "image":
        raise ConfigError(f"--write widens a route that reads files, and {contract.role} does not")
    # `edit` alone would give a route turns, which one that reads has only if it sets `max_turns`.
    tools = [*contract.policy.tools, "edit"] if route.max_turns else contract.policy.tools
    return replace(contract, policy=contract.policy.model_copy(update={"mode": "write", "tools": tools}))


def _links_without_drivers(route: Route, driver_providers: Collection[str]) -> list[Link]:
    """The route's chain, with its alternative in place of a driver's link, and with no link twice."""
    candidates: list[Link] = []
    for link in route.chain:
        candidates += route.alternative if link.provider in driver_providers else [link]
    by_name: dict[str, Link] = {}
    for link in candidates:
        if link.provider not in driver_providers:
            by_name.setdefault(str(link), link)
    return list(by_name.values())


def _links_to(models: Sequence[Sequence[Link]], links: Sequence[Link]) -> list[Link]:
    """Those of `links` that lead to one of `models`, in their own order."""
    return [link for link in links if any(link in model_links for model_links in models)]


def _is_set_up(table: RouteTable, link: Link) -> bool:
    """Whether the link has the API key and the program that it needs."""
    api = table.billed_by(link)
    if api and api.lacks_key:
        return False
    cli = table.clis.get(link.provider)
    return cli is None or bool(shutil.which(cli.command))
