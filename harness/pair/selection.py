"""Which link a role gets, and at what effort: its flag, else the stored default, else the route table."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from harness.adapters.model_names import same_model
from harness.adapters.registry import CLIS
from harness.config import suggest, validate
from harness.errors import ConfigError
from harness.ledger.defaults import RoleDefault
from harness.routing.table import RouteTable, load_table
from harness.routing.table_file import LinkEntry
from harness.text import say

# Each is one model, through whichever of its providers is set up.
ALIASES = {
    "opus": ["claude:claude-opus-4-8", "openrouter:anthropic/claude-opus-4.8", "anthropic:claude-opus-4-8"],
    "sonnet": ["claude:claude-sonnet-5", "openrouter:anthropic/claude-sonnet-5", "anthropic:claude-sonnet-5"],
    "haiku": [
        "claude:claude-haiku-4-5",
        "openrouter:anthropic/claude-haiku-4.5",
        "anthropic:claude-haiku-4-5",
    ],
    "sol": ["codex:gpt-5.6-sol", "openrouter:openai/gpt-5.6-sol", "openai:gpt-5.6-sol"],
    "flash": ["gemini:gemini-3.7-flash", "openrouter:google/gemini-3.7-flash", "google:gemini-3.7-flash"],
}


def chain_for(typed: str, effort: str | None, role: str, source: Path) -> list[LinkEntry]:
    """From `provider:model`, `alias` or `provider:alias`. It is checked against the table."""
    provider, _, model = typed.partition(":") if ":" in typed else ("", "", typed)
    links = [link for link in ALIASES.get(model, ()) if provider in ("", link.partition(":")[0])]
    unpinned = provider in CLIS and CLIS[provider].pins_model and not re.search(r"\d", model)
    if not links and (not provider or unpinned):
        raise ConfigError(
            f"{role}: {typed!r} is no known alias, and no provider:model; {suggest(model, ALIASES)}"
        )
    chain = [validate(LinkEntry, {"link": link, "effort": effort}, Path(role)) for link in links or [typed]]
    load_table(source, os.environ, chains={role: chain})
    return chain


def choose(
    role: str, flag: str | None, effort: str | None, stored: Mapping[str, RoleDefault], table: RouteTable
) -> list[LinkEntry]:
    default = _stored_chain(base := role.partition("/")[0], stored, table.source)
    if flag:
        chain = chain_for(flag, None, role, table.source)
    elif default:
        chain = default
    elif base in table.written:
        chain = table.written[base].chain
    else:
        raise ConfigError(f"{table.source} has no routes.{base}: add one, or name a link with --{base}")
    if not effort and default and same_model(*(c[0].link.partition(":")[2] for c in (chain, default))):
        effort = default[0].effort
    return [
        validate(LinkEntry, link.model_dump() | {"effort": effort or link.effort}, Path(role))
        for link in chain
    ]


def _stored_chain(role: str, stored: Mapping[str, RoleDefault], source: Path) -> list[LinkEntry]:
    try:
        return chain_for(*stored[role], role, source) if role in stored else []
    except ConfigError as error:
        say(f"warning: the stored {role}, {stored[role].link}, is ignored: {error}")
        return []
