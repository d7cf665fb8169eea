"""Loading a route table: its providers resolved, its links priced, all of it checked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import httpx

from harness.adapters.base import Link, Provider
from harness.adapters.model_names import vendors_of
from harness.adapters.registry import ADAPTERS, APIS_WITH_A_CATALOGUE, BUILT_IN
from harness.config import parse_toml, read_text, suggest, validate
from harness.errors import ConfigError
from harness.routing.table_file import LinkEntry, ProviderEntry, RouteEntry, TableFile
from harness.spend.money import cap_nanos
from harness.spend.prices import FREE


@dataclass(frozen=True)
class Route:
    chain: tuple[Link, ...]
    max_output_tokens: int
    timeout_seconds: float
    call_cap: int | None


@dataclass(frozen=True)
class RouteTable:
    source: Path
    text: str
    providers: Mapping[str, Provider]
    """Those that some route uses."""
    routes: Mapping[str, Route]


def load_table(source: Path, environment: Mapping[str, str]) -> RouteTable:
    text = read_text(source)
    loader = _Loader(source, validate(TableFile, parse_toml(text, source), source), environment)
    return RouteTable(source, text, *loader.load())


class _Loader:
    def __init__(self, source: Path, file: TableFile, environment: Mapping[str, str]) -> None:
        self._source, self._file, self._environment = source, file, environment
        self._entries = {name: self._with_presets(name) for name in (*BUILT_IN, *file.providers)}

    def load(self) -> tuple[dict[str, Provider], dict[str, Route]]:
        for link in self._file.prices:
            provider, _ = self._split(link, f'prices."{link}"')
            if self._entries[provider].free:
                raise self._error(f'prices."{link}"', f"{provider} is declared free; keep one or the other")
        routes = {role: self._route(f"routes.{role}", entry) for role, entry in self._file.routes.items()}
        used = {link.provider for route in routes.values() for link in route.chain}
        providers = {name: self._provider(name) for name in sorted({*used, *self._file.providers})}
        return {name: providers[name] for name in sorted(used)}, routes

    def _error(self, field: str, problem: str) -> ConfigError:
        return ConfigError(f"{self._source}: {field}: {problem}")

    def _with_presets(self, name: str) -> ProviderEntry:
        written = self._file.providers.get(name, ProviderEntry()).model_dump(exclude_unset=True)
        entry = ProviderEntry.model_validate({**BUILT_IN.get(name, {}), **written})
        if entry.api not in ADAPTERS:
            raise self._error(f"providers.{name}.api", suggest(entry.api or "", ADAPTERS))
        return entry

    def _provider(self, name: str) -> Provider:
        entry, prefix = self._entries[name], re.sub(r"\W", "_", name.upper())
        key_variable = entry.api_key_env or f"{prefix}_API_KEY"
        key = self._environment.get(key_variable, "").strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise ConfigError(f"{key_variable} holds a space or a character that no key has; set it again")
        if moved := self._environment.get(f"{prefix}_BASE_URL", "").strip():
            base_url = _checked_url(moved, f"{prefix}_BASE_URL")
        else:
            base_url = _checked_url(entry.base_url or "", f"{self._source}: providers.{name}.base_url")
        needs_key = name in BUILT_IN or entry.api_key_env is not None
        limits = (entry.max_concurrent, entry.output_limit_field)
        return Provider(name, str(entry.api), base_url, key_variable, needs_key, key, *limits)

    def _route(self, field: str, entry: RouteEntry) -> Route:
        chain = tuple(self._link(f"{field}.chain[{i}]", link) for i, link in enumerate(entry.chain))
        call_cap = None if entry.budget_usd is None else cap_nanos(entry.budget_usd)
        return Route(chain, entry.max_output_tokens, entry.timeout_seconds, call_cap)

    def _link(self, field: str, entry: LinkEntry) -> Link:
        name, model = self._split(entry.link, field)
        provider, price = self._entries[name], self._file.prices.get(entry.link)
        rates = FREE if provider.free else price.rates if price else None
        if rates is None and provider.api not in APIS_WITH_A_CATALOGUE:
            advice = f'add [prices."{entry.link}"], or free = true under [providers.{name}]'
            raise self._error(field, f"{entry.link} has no price: {advice}")
        if entry.pin and provider.api != "openrouter":
            raise self._error(f"{field}.pin", "only OpenRouter has upstream providers to pin")
        vendors = vendors_of(model, entry.vendor) or frozenset([name])
        return Link(name, model, vendors, rates, entry.effort, tuple(entry.pin), entry.context_tokens)

    def _split(self, link: str, field: str) -> tuple[str, str]:
        if not re.fullmatch(r"[^:\s]+:\S+", link) or not link.isprintable():
            raise self._error(field, "a link is provider:model, as in openrouter:openai/o4-mini")
        provider, _, model = link.partition(":")
        if provider not in self._entries:
            raise self._error(field, f"unknown provider {provider!r}; {suggest(provider, self._entries)}")
        return provider, model


def _checked_url(text: str, where: str) -> str:
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ConfigError(f"{where}: needs an address such as http://127.0.0.1:8080/v1")
    if url.userinfo or url.query:
        raise ConfigError(f"{where}: takes no login or query; a key goes in the provider's key variable")
    return text.rstrip("/")
