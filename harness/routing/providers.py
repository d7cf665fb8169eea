"""A table's providers, from what it says, the presets and the environment."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import httpx

from harness.adapters.links import CliProvider, Provider
from harness.adapters.registry import APIS, BUILT_IN, CLIS, OTHER_NAMES, plugins
from harness.config import suggest, validate
from harness.errors import ConfigError
from harness.routing.table_file import CliEntry, ProviderEntry, TableFile
from harness.spend.prices import Rates

_AGENTS_AT_ONCE = 4


def variables_of(provider: str, setting: str) -> list[str]:
    """Our name for a provider's API_KEY or BASE_URL, and then other programs'."""
    ours = re.sub(r"\W", "_", provider.upper()) + f"_{setting}"
    return [ours, *OTHER_NAMES.get(ours, ())]


class Providers:
    def __init__(self, source: Path, file: TableFile, environment: Mapping[str, str]) -> None:
        self._source = source
        self._environment = environment
        self.apis: dict[str, ProviderEntry] = {}
        self.clis: dict[str, CliProvider] = {}
        self.prices: dict[str, dict[str, Rates]] = {}
        written = {
            name: {**BUILT_IN.get(name, {}), **file.providers.get(name, {})}
            for name in (*BUILT_IN, *file.providers)
        }
        for name, settings in written.items():
            if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", name):
                raise self.error(f"providers.{name}", "a name takes letters, digits and . _ -")
            if (api := str(settings.get("api", ""))) not in (*APIS, *CLIS) and api not in plugins():
                raise self.error(f"providers.{name}.api", suggest(api, [*APIS, *CLIS, *plugins()]))
            if api not in CLIS:
                self.apis[name] = validate(ProviderEntry, settings, source, f"providers.{name}")
        for name in (name for name in written if name not in self.apis):
            if "free" in written[name]:
                raise self.error(f"providers.{name}.free", "a CLI on a subscription takes unmetered = true")
            self.clis[name] = self._cli(name, validate(CliEntry, written[name], source, f"providers.{name}"))

    def error(self, field: str, problem: str) -> ConfigError:
        return ConfigError(f"{self._source}: {field}: {problem}")

    def billed_by(self, name: str) -> str | None:
        """The API that a provider's requests go to. None if they cannot be metered."""
        return self.clis[name].upstream if name in self.clis else name

    def api(self, name: str) -> Provider:
        entry = self.apis[name]
        key_variable, key = self._first_set(
            [entry.api_key_env] if entry.api_key_env else variables_of(name, "API_KEY")
        )
        if not re.fullmatch(r"[!-~]*", key):
            raise ConfigError(f"{key_variable} holds a space or a character that no key has; set it again")
        where, url = self._first_set(variables_of(name, "BASE_URL"))
        if not url:
            where = f"{self._source}: providers.{name}.base_url"
            url = entry.base_url or ""
        return Provider(
            name,
            base_url=_checked_url(url, where),
            key_variable=key_variable,
            needs_key=name in BUILT_IN or entry.api_key_env is not None,
            key=key,
            prices=self.prices.get(name, {}),
            **entry.model_dump(exclude={"base_url", "api_key_env"}),
        )

    def _first_set(self, variables: list[str]) -> tuple[str, str]:
        values = ((name, self._environment.get(name, "").strip()) for name in variables)
        return next(((name, value) for name, value in values if value), (variables[0], ""))

    def _cli(self, name: str, entry: CliEntry) -> CliProvider:
        cli = CLIS[entry.api]
        field = f"providers.{name}"
        if entry.unmetered and entry.upstream:
            raise self.error(
                f"{field}.upstream", "an unmetered CLI uses its own login; keep one or the other"
            )
        if not entry.unmetered and (idle := {"max_calls", "max_minutes"} & entry.model_fields_set):
            raise self.error(f"{field}.{min(idle)}", "it counts only with unmetered = true")
        fitting = [
            other
            for other, api in self.apis.items()
            if api.api in APIS and cli.api_format in APIS[api.api].wires
        ]
        if entry.upstream and entry.upstream not in fitting:
            problem = f"{entry.api} cannot be metered on {entry.upstream!r}"
            raise self.error(
                f"{field}.upstream", problem + (f"; {suggest(entry.upstream, fitting)}" if fitting else "")
            )
        command = entry.command or entry.api
        return CliProvider(
            name,
            entry.api,
            str(self._beside_table(command)) if "/" in command else command,
            entry.upstream or (cli.upstream if not entry.unmetered and cli.upstream in fitting else None),
            entry.unmetered,
            entry.max_concurrent or (1 if entry.unmetered else _AGENTS_AT_ONCE),
            entry.max_calls,
            entry.max_minutes,
            [self._existing(path, f"{field}.read") for path in entry.read],
        )

    def _beside_table(self, path: str) -> Path:
        return Path(os.path.abspath(self._source.parent / os.path.expanduser(path)))

    def _existing(self, path: str, field: str) -> Path:
        if not os.path.exists(found := self._beside_table(path)):
            raise self.error(field, f"{path!r} does not exist")
        return found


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
