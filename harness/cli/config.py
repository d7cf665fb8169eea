"""harness config"""

import json
from typing import Annotated

from typer import Argument, Option

from harness.cli.options import JsonOption, LedgerOption, RoutesOption
from harness.errors import ConfigError
from harness.text import printable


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
    from harness.pair.selection import chain_for
    from harness.paths import find_routes, ledger_folder

    if role and role not in PAIR_ENVELOPES:
        raise ConfigError(f"no role {role!r}; {suggest(role, PAIR_ENVELOPES)}")
    if (role or effort or unset) and not (role and bool(link) != unset):
        raise ConfigError("give a role and its link, or a role and --unset")
    if role and link:
        chain_for(link, effort, role, find_routes(routes))
    with Ledger(ledger_folder(ledger)) as store:
        if role:
            store.database.call(defaults.put, role, defaults.RoleDefault(link, effort) if link else None)
        stored = store.database.call(defaults.by_role)
    if as_json:
        print(json.dumps({"defaults": {name: default._asdict() for name, default in stored.items()}}))
        return
    for name in PAIR_ENVELOPES:
        print(
            printable(
                f"{name:<25}{', effort '.join(filter(None, stored.get(name, ['from the route table'])))}"
            )
        )
