"""The schema of a route table's TOML file. `table.py` resolves it into a `RouteTable`."""

from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field, StrictBool

from harness.adapters.links import Effort, JsonMode, OutputLimitField
from harness.adapters.messages import Mode
from harness.config import Count, Seconds, Settings, Text, VariableName
from harness.spend.money import MAX_USD
from harness.spend.prices import Price


def _link_as_table(entry: object) -> object:
    """Let "provider:model" stand for { link = "provider:model" }."""
    return {"link": entry} if isinstance(entry, str) else entry


def _as_list(entry: object) -> object:
    """Let a single value stand for a list of one."""
    return entry if isinstance(entry, list) else [entry]


class ProviderEntry(Settings):
    """A `[providers.<name>]` table for a model API."""

    api: Text
    base_url: Text | None = None
    api_key_env: VariableName | None = None
    """The environment variable that holds the key."""
    max_concurrent: Count = 64
    free: StrictBool = False
    tools: StrictBool = False
    """Whether its models take tools."""
    output_limit_field: OutputLimitField = "max_tokens"
    json_mode: JsonMode = "json_schema"
    priced_as: Text | None = None
    """The provider's id in genai-prices."""


class CliEntry(Settings):
    """A `[providers.<name>]` table for an agent CLI."""

    api: Text
    command: Text | None = None
    upstream: Text | None = None
    """The provider that the CLI's requests are metered on."""
    unmetered: StrictBool = False
    """Whether the CLI runs on its own login, outside the cap. `max_calls` and `max_minutes` then limit it."""
    max_concurrent: Count | None = None
    max_calls: Count = 100
    max_minutes: Seconds = 120
    read: Annotated[list[Text], BeforeValidator(_as_list)] = []
    """More paths that the CLI's sandbox may read."""


class LinkEntry(Settings):
    """One link of a chain: a model at a provider, with its options."""

    link: Text
    """In the form `provider:model`."""
    effort: Effort | None = None
    vendor: Text | None = None
    """The model's maker, where its name does not show that."""
    pin: Annotated[list[Text], BeforeValidator(_as_list)] = []
    """The upstream providers that OpenRouter may use."""
    context_tokens: Count | None = None


_Links = list[Annotated[LinkEntry, BeforeValidator(_link_as_table)]]


class RouteEntry(Settings):
    """A `[routes.<role>]` table: the links that serve a role, and the limits of each call."""

    chain: Annotated[_Links, Field(min_length=1)]
    alternative: Annotated[_Links, BeforeValidator(_as_list)] = []
    why: str = ""
    role: Text | None = None
    """With "engineer", the route is a further engineer, and goes by its own name."""
    max_output_tokens: Count = 8000
    max_turns: Count | None = None
    timeout_seconds: Seconds = 300
    slow_seconds: Seconds | None = None
    stall_seconds: Seconds | None = None
    mode: Mode | None = None
    budget_usd: Annotated[Decimal, Field(gt=0, le=MAX_USD)] | None = None
    """The cap on one call, over all its turns and attempts."""


class TableFile(Settings):
    """A route table's whole TOML file."""

    providers: dict[str, dict[str, object]] = {}
    """Left raw until each is merged with its built-in preset, which tells whether it is a CLI or an API."""
    routes: dict[str, RouteEntry] = {}
    prices: dict[str, Price] = {}
