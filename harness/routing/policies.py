"""Checking that a route table keeps the policies in its roles' contracts.

A policy can limit fallback to other models (`substitution`), require another vendor than an earlier role's
(`independent_of`), and require web search (`mode: web`). A table that breaks one is refused before any call.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.adapters.links import Link
from harness.adapters.model_names import same_model
from harness.adapters.registry import CLIS
from harness.config import suggest
from harness.contracts.contract import Contract, load_contract
from harness.contracts.envelopes.base import Prose
from harness.contracts.envelopes.pair import PAIR_ENVELOPES
from harness.contracts.envelopes.research import CORE_ROLES, ENVELOPES, Advice, Dissection
from harness.errors import ConfigError
from harness.ledger.rebuilds import REBUILD
from harness.paths import SHIPPED
from harness.routing.table import RouteTable

MOST_MODELS = {"never": 1, "once": 2, "allowed": None}
"""How many different models a chain may hold under each `substitution` policy. None is no limit."""
_ROLES_WITHOUT_CONTRACTS = ("canary", "costly", "doctor", "meter", REBUILD)
"""The other names under which the ledger lists spending or candidates."""


def independent(link: Link, author: Link) -> bool:
    """Whether `link` may judge the work of `author`: it has another vendor and another model."""
    return link.vendors.isdisjoint(author.vendors) and not same_model(link.model, author.model)


def likely_authors(table: RouteTable, judge: Contract[Any], works: Callable[[Link], bool]) -> dict[str, Link]:
    """For each role that a judge must be independent of, the first of its links that works."""
    earlier_role = judge.policy.independent_of
    roles = table.engineers if earlier_role == "engineer" else {earlier_role} & table.routes.keys()
    first_links = {role: next(filter(works, table.routes[role].chain), None) for role in roles if role}
    return {role: link for role, link in first_links.items() if link}


def usable_links(table: RouteTable, contract: Contract[Any], works: Callable[[Link], bool]) -> list[Link]:
    """A role's links that work. A judge's must also be independent of at least one likely author."""
    authors = likely_authors(table, contract, works).values()
    links = filter(works, table.routes[contract.role].chain)
    return [link for link in links if not authors or any(independent(link, author) for author in authors)]


def by_model(chain: Iterable[Link]) -> list[list[Link]]:
    """Group the links that serve the same model, in the chain's order."""
    groups: list[list[Link]] = []
    for link in chain:
        for group in groups:
            if all(_serve_same_model(link, other) for other in group):
                group.append(link)
                break
        else:
            groups.append([link])
    return groups


def load_contracts(table: RouteTable, folders: Sequence[Path]) -> dict[str, Contract[Any]]:
    """Load the contract of each role in the table, and check that the table keeps their policies."""
    known_roles = {file.stem for folder in folders for file in folder.glob("*.md")}
    for role, route in table.routes.items():
        if not route.is_engineer and role not in known_roles:
            hint = 'for a further engineer, add role = "engineer"' if "engineer" in role else None
            raise ConfigError(
                f"{table.source}: routes.{role}: no such role, as there is no agents/{role}.md; "
                f"{hint or suggest(role, known_roles)}"
            )
    contracts = {role: _contract_of_route(table, role, folders) for role in table.routes}
    proposers = [role for role, contract in contracts.items() if contract.proposes]
    for contract in contracts.values():
        _check_substitution(table, contract)
        _check_alternative(table, contract)
        _check_independence(table, contract, proposers)
        _check_web_search(table, contract)
    return contracts


def _contract_of_route(table: RouteTable, name: str, folders: Sequence[Path]) -> Contract[Any]:
    """Load a route's contract. A further engineer has the engineer's, under its own name."""
    if name == "engineer" or not table.routes[name].is_engineer:
        return load_contract(name, folders)
    field = f"{table.source}: routes.{name}.role"
    if name in (*ENVELOPES, *PAIR_ENVELOPES, *_ROLES_WITHOUT_CONTRACTS):
        raise ConfigError(
            f"{field}: {name} is the name of another role; give this engineer a name of its own"
        )
    if "engineer" not in table.routes:
        raise ConfigError(f"{field}: a further engineer needs a first one; name this route [routes.engineer]")
    for file in (folder / f"{name}.md" for folder in folders if folder != SHIPPED / "agents"):
        if file.exists():
            raise ConfigError(
                f"{field}: every engineer has the contract agents/engineer.md, so {file} would be ignored; "
                "remove that file or this key, or rename the route"
            )
    return replace(load_contract("engineer", folders), role=name)


def _serve_same_model(first: Link, second: Link) -> bool:
    # Providers spell one model differently, but within one provider, two names are two models.
    if first.provider == second.provider:
        return first.model == second.model
    return same_model(first.model, second.model)


def _check_substitution(table: RouteTable, contract: Contract[Any]) -> None:
    """Refuse a chain that has more different models than the contract allows."""
    route = table.routes[contract.role]
    substitution = contract.policy.substitution
    limit = MOST_MODELS[substitution]
    if limit is None:
        return
    for key, chain in (("chain", route.chain), ("alternative", route.alternative)):
        models = [str(group[0]) for group in by_model(chain)]
        if len(models) > limit:
            raise ConfigError(
                f"{table.source}: routes.{contract.role}.{key}: {models[limit]} is another model than "
                f"{' and '.join(models[:limit])}, and the contract says substitution: {substitution}"
            )


def _check_alternative(table: RouteTable, contract: Contract[Any]) -> None:
    if table.routes[contract.role].alternative and contract.envelope is not Prose:
        raise ConfigError(
            f"{table.source}: routes.{contract.role}.alternative: only a delegated task has one"
        )


def _check_independence(table: RouteTable, contract: Contract[Any], proposers: Sequence[str]) -> None:
    """Refuse a table in which some author's work could not be judged by an independent link."""
    earlier_role = contract.policy.independent_of
    if earlier_role is None:
        return
    if not _is_asked_before(earlier_role, contract.role):
        raise ConfigError(
            f"{contract.source}: independent_of: {earlier_role!r} is not a role that is asked before this one"
        )
    # "engineer" stands for whichever role proposed the candidate.
    author_roles = proposers if earlier_role == "engineer" else {earlier_role} & table.routes.keys()
    judges = table.routes[contract.role].chain
    for author_role in author_roles:
        for author in table.routes[author_role].chain:
            if not any(independent(judge, author) for judge in judges):
                vendors = ", ".join(sorted(author.vendors))
                raise ConfigError(
                    f"{table.source}: routes.{contract.role}.chain: every link shares a vendor "
                    f"({vendors}) with the {author_role}'s {author}, and the contract says "
                    f"independent_of: {earlier_role}. Add another vendor's model, or where the name does not "
                    'show the maker, write { link = "...", vendor = "..." }'
                )


def _is_asked_before(role: str, later_role: str) -> bool:
    """Whether both are core roles, and `role` comes first."""
    return later_role in CORE_ROLES and role in CORE_ROLES[: CORE_ROLES.index(later_role)]


def _check_web_search(table: RouteTable, contract: Contract[Any]) -> None:
    """Refuse web search for a role that needs the user's files, or on a link that cannot search."""
    route = table.routes[contract.role]
    if contract.policy.mode != "web" or route.mode not in (None, "web"):
        return
    if contract.envelope not in (Advice, Dissection, Prose):
        raise ConfigError(
            f"{contract.source}: mode: the {contract.role} must be shown your files, and a request that can "
            "search the web holds none. Use mode: read, and leave searching to an adviser such as the scout"
        )
    for link in (*route.chain, *route.alternative):
        if not _can_search(table, link):
            raise ConfigError(
                f"{table.source}: routes.{contract.role}: {link} cannot search the web under a cap; "
                'use OpenRouter or Claude Code, or do without the web by mode = "read"'
            )


def _can_search(table: RouteTable, link: Link) -> bool:
    if cli := table.clis.get(link.provider):
        return cli.unmetered or CLIS[cli.api].searches_through_gateway
    return table.providers[link.provider].api == "openrouter"
