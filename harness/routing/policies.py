"""The two policies that contracts lay on a route table."""

from collections.abc import Sequence
from typing import Any

from harness.adapters.base import Link
from harness.adapters.model_names import same_model
from harness.config import suggest
from harness.contracts.contract import Contract
from harness.errors import ConfigError
from harness.routing.table import RouteTable


def independent(link: Link, author: Link) -> bool:
    return link.vendors.isdisjoint(author.vendors) and not same_model(link.model, author.model)


def check_table(table: RouteTable, contracts: Sequence[Contract[Any]]) -> None:
    """`contracts` are in the order in which their roles are asked."""
    roles = [contract.role for contract in contracts]
    for name in table.routes:
        if name not in roles:
            raise ConfigError(f"{table.source}: routes.{name}: no such role; {suggest(name, roles)}")
    if missing := [role for role in roles if role not in table.routes]:
        raise ConfigError(f"{table.source}: routes.{missing[0]}: missing; add it, with a chain")
    for contract in contracts:
        _check_substitution(table, contract)
        _check_independence(table, contract, earlier=roles[: roles.index(contract.role)])


def _one_model(link: Link, other: Link) -> bool:
    """Spellings differ between providers. Within one, two names are two models."""
    return (
        link.model == other.model if link.provider == other.provider else same_model(link.model, other.model)
    )


def _check_substitution(table: RouteTable, contract: Contract[Any]) -> None:
    chain = table.routes[contract.role].chain
    substitutes = [b for a in chain for b in chain if not _one_model(a, b)]
    if contract.policy.substitution == "never" and substitutes:
        raise ConfigError(
            f"{table.source}: routes.{contract.role}.chain: {substitutes[0]} is another model than "
            f"{chain[0]}, and the contract says substitution: never"
        )


def _check_independence(table: RouteTable, contract: Contract[Any], earlier: list[str]) -> None:
    if (other := contract.policy.independent_of) is None:
        return
    if other not in earlier:
        raise ConfigError(
            f"{contract.source}: independent_of: {other!r} is not a role that is asked before this one"
        )
    for author in table.routes[other].chain:
        if not any(independent(link, author) for link in table.routes[contract.role].chain):
            raise ConfigError(
                f"{table.source}: routes.{contract.role}.chain: every link shares a vendor "
                f"({', '.join(sorted(author.vendors))}) with the {other}'s {author}, and the contract says "
                f"independent_of: {other}. Add another vendor's model, or where the name does not show "
                'the maker, write { link = "...", vendor = "..." }'
            )
