"""The policies that contracts lay on a route table."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from harness.adapters.links import Link
from harness.adapters.model_names import same_model
from harness.adapters.registry import CLIS
from harness.config import suggest
from harness.contracts.contract import Contract, load_contract
from harness.contracts.envelopes.base import Prose
from harness.contracts.envelopes.research import CORE_ROLES, Advice, Dissection
from harness.errors import ConfigError
from harness.routing.table import RouteTable

MOST_MODELS = {"never": 1, "once": 2, "allowed": None}
"""In a chain, for each `substitution`."""


def independent(link: Link, author: Link) -> bool:
    return link.vendors.isdisjoint(author.vendors) and not same_model(link.model, author.model)


def by_model(chain: Iterable[Link]) -> list[list[Link]]:
    """Spellings differ between providers. Within one, two names are two models."""

    def alike(a: Link, b: Link) -> bool:
        return a.model == b.model if a.provider == b.provider else same_model(a.model, b.model)

    groups: list[list[Link]] = []
    for link in chain:
        if group := next((group for group in groups if all(alike(link, other) for other in group)), None):
            group.append(link)
        else:
            groups.append([link])
    return groups


def load_contracts(table: RouteTable, folders: Sequence[Path]) -> dict[str, Contract[Any]]:
    """The contract of each route, once the table is found to keep them all."""
    roles = {file.stem for folder in folders for file in folder.glob("*.md")}
    for name in table.routes:
        if name not in roles:
            raise ConfigError(
                f"{table.source}: routes.{name}: no such role, as there is no agents/{name}.md; "
                f"{suggest(name, roles)}"
            )
    contracts = {name: load_contract(name, folders) for name in table.routes}
    for contract in contracts.values():
        _check_substitution(table, contract)
        _check_independence(table, contract, [c.role for c in contracts.values() if c.proposes])
        _check_search(table, contract)
    return contracts


def _check_substitution(table: RouteTable, contract: Contract[Any]) -> None:
    route = table.routes[contract.role]
    policy = contract.policy.substitution
    for key, chain in (("chain", route.chain), ("alternative", route.alternative)):
        if (most := MOST_MODELS[policy]) and len(models := by_model(chain)) > most:
            raise ConfigError(
                f"{table.source}: routes.{contract.role}.{key}: {models[most][0]} is another model than "
                f"{' and '.join(str(links[0]) for links in models[:most])}, "
                f"and the contract says substitution: {policy}"
            )
    if route.alternative and contract.envelope is not Prose:
        raise ConfigError(
            f"{table.source}: routes.{contract.role}.alternative: only a delegated task has one"
        )


def _check_independence(table: RouteTable, contract: Contract[Any], proposers: Sequence[str]) -> None:
    if (other := contract.policy.independent_of) is None:
        return
    order = CORE_ROLES
    if contract.role not in order or other not in order[: order.index(contract.role)]:
        raise ConfigError(
            f"{contract.source}: independent_of: {other!r} is not a role that is asked before this one"
        )
    # Any role that proposes may be the author.
    roles = proposers if other == "engineer" else {other} & table.routes.keys()
    for role, author in ((name, link) for name in roles for link in table.routes[name].chain):
        if not any(independent(link, author) for link in table.routes[contract.role].chain):
            raise ConfigError(
                f"{table.source}: routes.{contract.role}.chain: every link shares a vendor "
                f"({', '.join(sorted(author.vendors))}) with the {role}'s {author}, and the contract says "
                f"independent_of: {other}. Add another vendor's model, or where the name does not show "
                'the maker, write { link = "...", vendor = "..." }'
            )


def _check_search(table: RouteTable, contract: Contract[Any]) -> None:
    def searches(link: Link) -> bool:
        if cli := table.clis.get(link.provider):
            return cli.unmetered or CLIS[cli.api].searches_through_gateway
        return table.providers[link.provider].api == "openrouter"

    route = table.routes[contract.role]
    if contract.policy.mode != "web" or route.mode not in (None, "web"):
        return
    if contract.envelope not in (Advice, Dissection, Prose):
        raise ConfigError(
            f"{contract.source}: mode: the {contract.role} must be shown your files, and a request that can "
            "search the web holds none. Use mode: read, and leave searching to an adviser such as the scout"
        )
    for link in (*route.chain, *route.alternative):
        if not searches(link):
            raise ConfigError(
                f"{table.source}: routes.{contract.role}: {link} cannot search the web under a cap; "
                'use OpenRouter or Claude Code, or do without the web by mode = "read"'
            )
