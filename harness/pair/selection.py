"""Choosing each role's chain of links, and their reasoning effort.

A flag comes first, then the default that `harness config` stored, and then the route table.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from harness.adapters.model_names import same_model
from harness.adapters.registry import CLIS
from harness.config import suggest, validate
from harness.errors import ConfigError
from harness.ledger.defaults import RoleDefault
from harness.pair.request import role_of
from harness.routing.table import RouteTable, load_table
from harness.routing.table_file import LinkEntry
from harness.text import say
from harness.workspace.env_file import read_environment

# Each alias is one model, through whichever of its providers is set up.
ALIASES = {
    "opus": ["claude:claude-opus-5-5", "openrouter:anthropic/claude-opus-5.5", "anthropic:claude-opus-5-5"],
    "sonnet": [
        "claude:claude-sonnet-5-5",
        "openrouter:anthropic/claude-sonnet-5.5",
        "anthropic:claude-sonnet-5-5",
    ],
    "haiku": [
        "claude:claude-haiku-5-5",
        "openrouter:anthropic/claude-haiku-5.5",
        "anthropic:claude-haiku-5-5",
    ],
    "sol": ["codex:gpt-6.2-sol", "openrouter:openai/gpt-6.2-sol", "openai:gpt-6.2-sol"],
    "flash": ["gemini:gemini-3.8-flash", "openrouter:google/gemini-3.8-flash", "google:gemini-3.8-flash"],
}


def parse_chain(text: str, *, effort: str | None, role: str, routes: Path) -> list[LinkEntry]:
    """Turn `provider:model`, `alias` or `provider:alias` into a chain, checked against the route table."""
    provider, colon, model = text.partition(":")
    if not colon:
        provider = ""
        model = text
    links = [link for link in ALIASES.get(model, ()) if provider in ("", link.partition(":")[0])]
    if not links:
        if not provider or _lacks_a_version(provider, model):
            raise ConfigError(
                f"{role}: {text!r} is no known alias, and no provider:model; {suggest(model, ALIASES)}"
            )
        links = [text]
    chain = [validate(LinkEntry, {"link": link, "effort": effort}, Path(role)) for link in links]
    load_table(routes, read_environment(), chains={role: chain})  # raises if the table cannot serve the chain
    return chain


def choose_chain(
    chain_name: str,
    *,
    link: str | None,
    effort: str | None,
    defaults: Mapping[str, RoleDefault],
    table: RouteTable,
) -> list[LinkEntry]:
    """Return the chain for one role. `link` and `effort` are what the command's flags gave."""
    role = role_of(chain_name)
    default_chain = _default_chain(role, defaults, table.source)
    if link:
        chain = parse_chain(link, effort=None, role=chain_name, routes=table.source)
    elif default_chain:
        chain = default_chain
    elif role in table.entries:
        chain = table.entries[role].chain
    else:
        raise ConfigError(f"{table.source} has no routes.{role}: add one, or name a link with --{role}")

    # A stored effort belongs to the stored model, and to no other.
    if not effort and default_chain and same_model(_first_model(chain), _first_model(default_chain)):
        effort = default_chain[0].effort
    return [
        validate(LinkEntry, entry.model_dump() | {"effort": effort or entry.effort}, Path(chain_name))
        for entry in chain
    ]


def _lacks_a_version(provider: str, model: str) -> bool:
    """Whether an agent CLI that needs an exact model was given a name with no version number."""
    return provider in CLIS and CLIS[provider].pins_model and not re.search(r"\d", model)


def _first_model(chain: list[LinkEntry]) -> str:
    return chain[0].link.partition(":")[2]


def _default_chain(role: str, defaults: Mapping[str, RoleDefault], routes: Path) -> list[LinkEntry]:
    """The role's stored default. Empty if it has none, or if this route table cannot serve it."""
    if role not in defaults:
        return []
    default = defaults[role]
    try:
        return parse_chain(default.link, effort=default.effort, role=role, routes=routes)
    except ConfigError as error:
        say(f"warning: the stored {role}, {default.link}, is ignored: {error}")
        return []
