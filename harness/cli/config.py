"""`harness config`: set or show the default link and effort of each pair role."""

import json
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli.options import JsonOption, LedgerOption, RoutesOption
from harness.errors import ConfigError
from harness.text import printable

if TYPE_CHECKING:
    from harness.ledger.defaults import RoleDefault

_ROLE_COLUMN_WIDTH = 25


def config(
    role: Annotated[str | None, Argument(help="Such as planner. With none, the defaults are shown.")] = None,
    link: Annotated[str | None, Argument(help="provider:model, or an alias.")] = None,
    effort: Annotated[str | None, Option(metavar="LEVEL", help="For that model, and no other.")] = None,
    unset: Annotated[bool, Option("--unset", help="Go back to the route table.")] = False,
    routes: RoutesOption = None,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Set the default model of a role in plan, implement and review."""
    from harness.config import suggest
    from harness.contracts.envelopes.pair import PAIR_ENVELOPES
    from harness.ledger import defaults
    from harness.ledger.store import Ledger
    from harness.pair.selection import parse_chain
    from harness.paths import ledger_folder
    from harness.routing.table_lookup import find_routes

    if role and role not in PAIR_ENVELOPES:
        raise ConfigError(f"no role {role!r}; {suggest(role, PAIR_ENVELOPES)}")
    asks_for_a_change = role or effort or unset
    sets_a_link = role and link and not unset
    unsets_a_link = role and unset and not link
    if asks_for_a_change and not (sets_a_link or unsets_a_link):
        raise ConfigError("give a role and its link, or a role and --unset")
    if role and link:
        parse_chain(link, effort=effort, role=role, routes=find_routes(routes))  # refuses a bad link

    with Ledger(ledger_folder(ledger)) as store:
        if role:
            new_default = defaults.RoleDefault(link, effort) if link else None
            store.database.call(defaults.put, role, new_default)
        stored = store.database.call(defaults.by_role)

    if as_json:
        print(json.dumps({"defaults": {name: default._asdict() for name, default in stored.items()}}))
        return
    for name in PAIR_ENVELOPES:
        print(printable(name.ljust(_ROLE_COLUMN_WIDTH) + _describe_default(stored.get(name))))


def _describe_default(default: "RoleDefault | None") -> str:
    if default is None:
        return "from the route table"
    if default.effort:
        return f"{default.link}, effort {default.effort}"
    return default.link
