"""The route table, which says which models serve each role, and loading one from its TOML file.

Loading resolves the providers, and checks that every link can be metered or is declared free or unmetered.
"""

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
from harness.routing.providers import ProviderResolver
from harness.routing.table_file import LinkEntry, RouteEntry, TableFile
from harness.spend.money import cap_nanos
from harness.spend.prices import Price

_LINK = re.compile(r"[^:\s]+:\S+")
_ENGINEER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
# Unless a route sets `slow_seconds`, a call is slow once it has taken this share of its timeout.
_SLOW_SHARE_OF_TIMEOUT = 0.8


@dataclass(frozen=True, kw_only=True)
class Route:
    """The links that serve one role, and the limits of each call."""

    chain: tuple[Link, ...]
    """The links to try, in order."""
    alternative: tuple[Link, ...]
    """The links to use in place of a CLI that is itself delegating the task."""
    max_output_tokens: int
    max_turns: int | None
    """The most replies in one call. None leaves it to the kind of role."""
    timeout_seconds: float
    slow_seconds: float
    """A link that has been slower than this is tried last."""
    stall_seconds: float | None
    """How long an agent CLI may go without progress."""
    call_cap: int | None
    """The route's `budget_usd` in nano-dollars, which all the requests of one call share."""
    mode: Mode | None
    """If this is set and differs from the contract's mode, the role may only read."""
    why: str
    """The table's reason for this choice of models."""
    is_engineer: bool = False
    """Whether it is `routes.engineer`, or a further engineer."""


@dataclass(frozen=True, kw_only=True)
class RouteTable:
    """A loaded and checked route table."""

    source: Path
    text: str
    """The file's text, of which a run keeps a copy."""
    routes: Mapping[str, Route]
    """By role."""
    providers: Mapping[str, Provider]
    """The model APIs, by name."""
    clis: Mapping[str, CliProvider] = field(default_factory=dict)
    """The agent CLIs, by name."""
    entries: Mapping[str, RouteEntry] = field(default_factory=dict)
    """The routes before they were resolved, by role."""

    @property
    def engineers(self) -> list[str]:
        """The names of the engineers' routes: "engineer", and then the further ones."""
        names = [name for name, route in self.routes.items() if route.is_engineer]
        return sorted(names, key=lambda name: name != "engineer")

    def billed_by(self, link: Link) -> Provider | None:
        """The API that bills for a link's requests. None if the link is unmetered."""
        name = self.clis[link.provider].upstream if link.provider in self.clis else link.provider
        return self.providers[name] if name else None

    @cached_property
    def keys(self) -> dict[str, str]:
        """The providers' API keys, by the name of their environment variable."""
        return {
            provider.key_variable: provider.key for provider in self.providers.values() if provider.secret
        }

    def billing_provider(self, provider: str) -> str:
        """Name the provider that bills another's calls. For a metered agent CLI, that is the API it uses."""
        cli = self.clis.get(provider)
        return cli.upstream if cli and cli.upstream else provider

    def key_in(self, content: bytes) -> str | None:
        """If `content` holds one of the API keys, return the name of that key's variable."""
        return held_in(content, self.keys)


def load_table(
    source: Path,
    environment: Mapping[str, str],
    every_provider: bool = False,
    copy: Path | None = None,
    chains: Mapping[str, Sequence[LinkEntry]] | None = None,
) -> RouteTable:
    """Load and check the route table at `source`, with keys and addresses from `environment`.

    A built-in provider that no route uses is left out, unless `every_provider` is set. If a `copy` is given,
    it is read as if it stood at `source`. `chains` replace the chains of their roles, and one that is named
    `role/2` makes a second route for that role.
    """
    text = read_text(copy or source)
    file = validate(TableFile, parse_toml(text, source), source)
    resolver = ProviderResolver(source, file, environment)
    for link, price in file.prices.items():
        _add_price(resolver, link, price)
    entries = _replace_chains(file.routes, chains or {})
    routes = {role: _resolve_route(resolver, role, entry) for role, entry in entries.items()}

    used = {link.provider for route in routes.values() for link in (*route.chain, *route.alternative)}
    used.update(resolver.names if every_provider else file.providers)
    billing_apis = {resolver.billed_by(name) for name in used}
    return RouteTable(
        source=source,
        text=text,
        routes=routes,
        providers={name: resolver.resolve_api(name) for name in resolver.apis if name in billing_apis},
        clis={name: cli for name, cli in resolver.clis.items() if name in used},
        entries=entries,
    )


def _replace_chains(
    routes: Mapping[str, RouteEntry], chains: Mapping[str, Sequence[LinkEntry]]
) -> dict[str, RouteEntry]:
    """Give some routes other chains. Each keeps the limits of its role, if the table has that role."""
    entries = dict(routes)
    for name, chain in chains.items():
        role = name.partition("/")[0]
        original = entries.get(role) or RouteEntry(chain=list(chain))
        entries[name] = original.model_copy(update={"chain": list(chain)})
    return entries


def _add_price(resolver: ProviderResolver, link: str, price: Price) -> None:
    """Record a `[prices]` entry under the API that bills for the link."""
    field = f'prices."{link}"'
    provider, model = _split_link(resolver, link, field)
    payee = resolver.billed_by(provider)
    if payee is None:
        raise resolver.error(field, f"{provider} is not metered, so it takes no price")
    if resolver.apis[payee].free:
        raise resolver.error(field, f"{payee} is declared free; keep one or the other")
    rates_by_model = resolver.prices.setdefault(payee, {})
    if rates_by_model.setdefault(model, price.rates) != price.rates:
        raise resolver.error(field, f"{payee}:{model} has another price in this table")


def _resolve_route(resolver: ProviderResolver, name: str, entry: RouteEntry) -> Route:
    field = f"routes.{name}"
    if entry.role not in (None, "engineer"):
        problem = 'only "engineer" can have further routes; for fallbacks of another role, add to its chain'
        raise resolver.error(f"{field}.role", problem)
    if entry.role and not _ENGINEER_NAME.fullmatch(name):
        raise resolver.error(field, "an engineer's name is up to 40 letters, digits, hyphens and underscores")
    return Route(
        chain=_resolve_links(resolver, entry.chain, f"{field}.chain"),
        alternative=_resolve_links(resolver, entry.alternative, f"{field}.alternative"),
        max_output_tokens=entry.max_output_tokens,
        max_turns=entry.max_turns,
        timeout_seconds=entry.timeout_seconds,
        slow_seconds=entry.slow_seconds or entry.timeout_seconds * _SLOW_SHARE_OF_TIMEOUT,
        stall_seconds=entry.stall_seconds,
        call_cap=None if entry.budget_usd is None else cap_nanos(entry.budget_usd),
        mode=entry.mode,
        why=entry.why,
        is_engineer="engineer" in (name, entry.role),
    )


def _resolve_links(resolver: ProviderResolver, entries: Sequence[LinkEntry], field: str) -> tuple[Link, ...]:
    return tuple(_resolve_link(resolver, entry, f"{field}[{index}]") for index, entry in enumerate(entries))


def _resolve_link(resolver: ProviderResolver, entry: LinkEntry, field: str) -> Link:
    provider, model = _split_link(resolver, entry.link, field)
    cli = resolver.clis.get(provider)
    if cli:
        _check_cli_link(resolver, cli, model, field)
    _check_has_price(resolver, provider, model, field)
    if entry.pin and (cli or resolver.apis[provider].api != "openrouter"):
        raise resolver.error(f"{field}.pin", "only OpenRouter has upstream providers to pin")
    return Link(
        provider=provider,
        model=model,
        vendors=vendors_of(model, entry.vendor) or frozenset([provider]),
        effort=entry.effort,
        pin=tuple(entry.pin),
        context_tokens=entry.context_tokens,
    )


def _check_cli_link(resolver: ProviderResolver, cli: CliProvider, model: str, field: str) -> None:
    if not cli.upstream and not cli.unmetered:
        advice = f"to let it run outside the cap, put unmetered = true under [providers.{cli.name}]"
        raise resolver.error(field, f"{cli.name} cannot be metered: {advice}")
    if CLIS[cli.api].pins_model and is_alias(model):
        problem = f"{model} is an alias, under which a CLI may change models; give the full name"
        raise resolver.error(field, problem)


def _check_has_price(resolver: ProviderResolver, provider: str, model: str, field: str) -> None:
    """Refuse a metered link whose price is neither in the table nor in a catalogue that can be asked."""
    payee = resolver.billed_by(provider)
    if not payee or model in resolver.prices.get(payee, {}):
        return
    entry = resolver.apis[payee]
    has_catalogue = entry.priced_as or entry.api == "openrouter"
    if not entry.free and not has_catalogue:
        link = f"{provider}:{model}"
        advice = f'add [prices."{link}"], or free = true under [providers.{payee}]'
        raise resolver.error(field, f"{link} has no price: {advice}")


def _split_link(resolver: ProviderResolver, link: str, field: str) -> tuple[str, str]:
    """Split "provider:model" in two, and check that the provider is known."""
    if not _LINK.fullmatch(link) or not link.isprintable():
        raise resolver.error(field, "a link is provider:model, as in openrouter:openai/o4-mini")
    provider, _, model = link.partition(":")
    if provider not in resolver.names:
        raise resolver.error(field, f"unknown provider {provider!r}; {suggest(provider, resolver.names)}")
    return provider, model
