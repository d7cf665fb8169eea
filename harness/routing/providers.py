"""Resolving a route table's providers, from the table, the built-in presets and the environment."""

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
from harness.workspace.env_file import Environment

_PROVIDER_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_VISIBLE_ASCII = re.compile(r"[!-~]*")
_MAX_PORT = 65535
# How many calls to one CLI may run at once, unless the table says otherwise.
_METERED_CLI_CONCURRENCY = 4
_UNMETERED_CLI_CONCURRENCY = 1


def variables_of(provider: str, setting: str) -> list[str]:
    """List the environment variables for a provider's "API_KEY" or "BASE_URL".

    Our own name comes first, and then any that other programs use.
    """
    own_name = re.sub(r"\W", "_", provider.upper()) + f"_{setting}"
    return [own_name, *OTHER_NAMES.get(own_name, ())]


class ProviderResolver:
    """Every provider that one table can name, built in or its own, while the table is being loaded."""

    def __init__(self, source: Path, file: TableFile, environment: Mapping[str, str]) -> None:
        self._source = source
        self._environment = environment
        self.apis: dict[str, ProviderEntry] = {}
        """The model APIs. Keys and addresses are checked later, and only for the APIs that are used."""
        self.clis: dict[str, CliProvider] = {}
        self.prices: dict[str, dict[str, Rates]] = {}
        """The table's own prices, by provider and then by model. The loader fills this in."""

        cli_settings = {}
        for name in dict.fromkeys([*BUILT_IN, *file.providers]):
            settings = {**BUILT_IN.get(name, {}), **file.providers.get(name, {})}
            api = str(settings.get("api", ""))
            self._check_name_and_api(name, api)
            if api in CLIS:
                cli_settings[name] = settings
            else:
                self.apis[name] = validate(ProviderEntry, settings, source, f"providers.{name}")
        # The CLIs come second, since each may be metered on any of the APIs.
        for name, settings in cli_settings.items():
            self.clis[name] = self._resolve_cli(name, settings)

    @property
    def names(self) -> list[str]:
        return [*self.apis, *self.clis]

    def error(self, field: str, problem: str) -> ConfigError:
        """Make the error for a problem with one field of the table."""
        return ConfigError(f"{self._source}: {field}: {problem}")

    def billed_by(self, name: str) -> str | None:
        """The name of the API that a provider's requests go to. None if they cannot be metered."""
        return self.clis[name].upstream if name in self.clis else name

    def resolve_api(self, name: str) -> Provider:
        """Complete a model API's entry with its key, its address and its prices."""
        entry = self.apis[name]
        key_variables = [entry.api_key_env] if entry.api_key_env else variables_of(name, "API_KEY")
        key_variable, key = self._first_set_variable(key_variables)
        if not _VISIBLE_ASCII.fullmatch(key):
            raise ConfigError(f"{key_variable} holds a space or a character that no key has; set it again")
        return Provider(
            name=name,
            api=entry.api,
            base_url=self._base_url(name, key),
            key_variable=key_variable,
            needs_key=name in BUILT_IN or entry.api_key_env is not None,
            key=key,
            max_concurrent=entry.max_concurrent,
            output_limit_field=entry.output_limit_field,
            json_mode=entry.json_mode,
            priced_as=entry.priced_as,
            free=entry.free,
            tools=entry.tools,
            prices=self.prices.get(name, {}),
        )

    def _check_name_and_api(self, name: str, api: str) -> None:
        if not _PROVIDER_NAME.fullmatch(name):
            raise self.error(f"providers.{name}", "a name takes letters, digits and . _ -")
        if api not in APIS and api not in CLIS and api not in plugins():
            raise self.error(f"providers.{name}.api", suggest(api, [*APIS, *CLIS, *plugins()]))

    def _base_url(self, name: str, key: str) -> str:
        """An API's address: from the environment if it is set there, and otherwise from the table."""
        variable, url = self._first_set_variable(variables_of(name, "BASE_URL"))
        environment = self._environment
        is_allowed = not isinstance(environment, Environment) or environment.may_send(
            key, url_variable=variable
        )
        if url and is_allowed:
            return _checked_url(url, origin=variable)
        field = f"providers.{name}.base_url"
        return _checked_url(self.apis[name].base_url or "", origin=f"{self._source}: {field}")

    def _first_set_variable(self, variables: list[str]) -> tuple[str, str]:
        """The name and value of the first variable that is set. If none is, the first name and "".

        The shell comes before an env file, whichever of the names each of them uses.
        """
        environment = self._environment
        sources = [environment.shell, environment] if isinstance(environment, Environment) else [environment]
        for source in sources:
            for variable in variables:
                if value := source.get(variable, "").strip():
                    return variable, value
        return variables[0], ""

    def _resolve_cli(self, name: str, settings: Mapping[str, object]) -> CliProvider:
        field = f"providers.{name}"
        if "free" in settings:
            raise self.error(f"{field}.free", "a CLI on a subscription takes unmetered = true")
        entry = validate(CliEntry, settings, self._source, field)
        self._check_metering_keys(entry, field)
        command = entry.command or entry.api
        if "/" in command:
            command = str(self._relative_to_table(command))
        default_concurrency = _UNMETERED_CLI_CONCURRENCY if entry.unmetered else _METERED_CLI_CONCURRENCY
        return CliProvider(
            name=name,
            api=entry.api,
            command=command,
            upstream=self._upstream_of(entry, field),
            unmetered=entry.unmetered,
            max_concurrent=entry.max_concurrent or default_concurrency,
            max_calls=entry.max_calls,
            max_minutes=entry.max_minutes,
            read=[self._existing_path(path, f"{field}.read") for path in entry.read],
        )

    def _check_metering_keys(self, entry: CliEntry, field: str) -> None:
        """Refuse an entry that mixes the keys of a metered CLI with those of an unmetered one."""
        if entry.unmetered and entry.upstream:
            raise self.error(
                f"{field}.upstream", "an unmetered CLI uses its own login; keep one or the other"
            )
        unmetered_keys = {"max_calls", "max_minutes"} & entry.model_fields_set
        if unmetered_keys and not entry.unmetered:
            raise self.error(f"{field}.{min(unmetered_keys)}", "it counts only with unmetered = true")

    def _upstream_of(self, entry: CliEntry, field: str) -> str | None:
        """Choose the API that a CLI is metered on: the table's choice, or else the CLI's usual one."""
        if entry.unmetered:
            return None
        cli = CLIS[entry.api]
        compatible = [
            name
            for name, provider in self.apis.items()
            if provider.api in APIS and cli.api_format in APIS[provider.api].api_formats
        ]
        if not entry.upstream:
            return cli.upstream if cli.upstream in compatible else None
        if entry.upstream not in compatible:
            problem = f"{entry.api} cannot be metered on {entry.upstream!r}"
            if compatible:
                problem += f"; {suggest(entry.upstream, compatible)}"
            raise self.error(f"{field}.upstream", problem)
        return entry.upstream

    def _relative_to_table(self, path: str) -> Path:
        """Make a path absolute, starting from the table's own folder."""
        return Path(os.path.abspath(self._source.parent / os.path.expanduser(path)))

    def _existing_path(self, path: str, field: str) -> Path:
        absolute = self._relative_to_table(path)
        if not os.path.exists(absolute):
            raise self.error(field, f"{path!r} does not exist")
        return absolute


def _checked_url(text: str, origin: str) -> str:
    """Check a base URL. An error names its `origin` and never the URL, which may hold a key."""
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > _MAX_PORT:
        raise ConfigError(f"{origin}: needs an address such as http://127.0.0.1:8080/v1")
    if url.userinfo or url.query:
        raise ConfigError(f"{origin}: takes no login or query; a key goes in the provider's key variable")
    return text.rstrip("/")
