"""Loading a route table: its providers resolved, its links priced, all of it checked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.adapters.links import CliProvider, Link, Provider
from harness.adapters.messages import Mode
from harness.adapters.model_names import is_alias, vendors_of
from harness.adapters.registry import CLIS
from harness.config import parse_toml, read_text, suggest, validate
from harness.keys import held_in
from harness.routing.providers import Providers
from harness.routing.table_file import LinkEntry, RouteEntry, TableFile
from harness.spend.money import cap_nanos
from harness.spend.prices import Price


@dataclass(frozen=True)
class Route:
    chain: tuple[Link, ...]
    alternative: tuple[Link, ...]
    """What stands in for a CLI that is itself handing out the work."""
    max_output_tokens: int
    timeout_seconds: float
    slow_seconds: float
    stall_seconds: float
    call_cap: int | None
    mode: Mode | None
    why: str


@dataclass(frozen=True)
class RouteTable:
    source: Path
    text: str
    routes: Mapping[str, Route]
    providers: Mapping[str, Provider]
    clis: Mapping[str, CliProvider] = field(default_factory=dict)
    written: Mapping[str, RouteEntry] = field(default_factory=dict)

    def billed_by(self, link: Link) -> Provider | None:
        """None if the link is unmetered."""
        name = self.clis[link.provider].upstream if link.provider in self.clis else link.provider
        return self.providers[name] if name else None

    @cached_property
    def keys(self) -> dict[str, str]:
        """By variable."""
        return {
            provider.key_variable: provider.key for provider in self.providers.values() if provider.secret
        }

    def key_in(self, content: bytes) -> str | None:
        """The variable of a key that `content` holds."""
        return held_in(content, self.keys)


def load_table(
    source: Path,
    environment: Mapping[str, str],
    every_provider: bool = False,
    copy: Path | None = None,
    chains: Mapping[str, Sequence[LinkEntry]] | None = None,
) -> RouteTable:
    """A built-in provider that no route uses is left out, unless `every_provider` is set.

    A `copy` is read as if it stood at `source`. `chains` replace those of their routes, and
    one named `role/2` is a second route for that role.
    """
    text = read_text(copy or source)
    file = validate(TableFile, parse_toml(text, source), source)
    known = Providers(source, file, environment)
    for link, price in file.prices.items():
        _add_price(known, link, price)
    entries = dict(file.routes)
    for role, chain in (chains or {}).items():
        written = entries.get(role.partition("/")[0]) or RouteEntry(chain=list(chain))
        entries[role] = written.model_copy(update={"chain": list(chain)})
    routes = {role: _route(known, f"routes.{role}", entry) for role, entry in entries.items()}
    used = {link.provider for route in routes.values() for link in (*route.chain, *route.alternative)}
    used |= {*known.apis, *known.clis} if every_provider else {*file.providers}
    billing = {known.billed_by(name) for name in used}
    apis = {name: known.api(name) for name in known.apis if name in billing}
    return RouteTable(
        source, text, routes, apis, {name: cli for name, cli in known.clis.items() if name in used}, entries
    )


def _add_price(known: Providers, link: str, price: Price) -> None:
    field = f'prices."{link}"'
    name, model = _split(known, link, field)
    if (payee := known.billed_by(name)) is None:
        raise known.error(field, f"{name} is not metered, so it takes no price")
    if known.apis[payee].free:
        raise known.error(field, f"{payee} is declared free; keep one or the other")
    if known.prices.setdefault(payee, {}).setdefault(model, price.rates) != price.rates:
        raise known.error(field, f"{payee}:{model} has another price in this table")


def _route(known: Providers, field: str, entry: RouteEntry) -> Route:
    def links(key: str, entries: Sequence[LinkEntry]) -> tuple[Link, ...]:
        return tuple(_link(known, f"{field}.{key}[{i}]", link) for i, link in enumerate(entries))

    return Route(
        links("chain", entry.chain),
        links("alternative", entry.alternative),
        entry.max_output_tokens,
        entry.timeout_seconds,
        entry.slow_seconds or entry.timeout_seconds * 0.8,
        entry.stall_seconds,
        None if entry.budget_usd is None else cap_nanos(entry.budget_usd),
        entry.mode,
        entry.why,
    )


def _link(known: Providers, field: str, entry: LinkEntry) -> Link:
    name, model = _split(known, entry.link, field)
    if cli := known.clis.get(name):
        if not (cli.upstream or cli.unmetered):
            advice = f"to let it run outside the cap, put unmetered = true under [providers.{name}]"
            raise known.error(field, f"{name} cannot be metered: {advice}")
        if CLIS[cli.api].pins_model and is_alias(model):
            raise known.error(
                field, f"{model} is an alias, under which a CLI may change models; give the full name"
            )
    if (payee := known.billed_by(name)) and model not in known.prices.get(payee, {}):
        api = known.apis[payee]
        if not (api.free or api.priced_as or api.api == "openrouter"):
            advice = f'add [prices."{entry.link}"], or free = true under [providers.{payee}]'
            raise known.error(field, f"{entry.link} has no price: {advice}")
    if entry.pin and (cli or known.apis[name].api != "openrouter"):
        raise known.error(f"{field}.pin", "only OpenRouter has upstream providers to pin")
    vendors = vendors_of(model, entry.vendor) or frozenset([name])
    return Link(name, model, vendors, entry.effort, tuple(entry.pin), entry.context_tokens)


def _split(known: Providers, link: str, field: str) -> tuple[str, str]:
    if not re.fullmatch(r"[^:\s]+:\S+", link) or not link.isprintable():
        raise known.error(field, "a link is provider:model, as in openrouter:openai/o4-mini")
    provider, _, model = link.partition(":")
    if provider not in (names := [*known.apis, *known.clis]):
        raise known.error(field, f"unknown provider {provider!r}; {suggest(provider, names)}")
    return provider, model
