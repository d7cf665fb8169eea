"""The route table as it is written."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool

from harness.adapters.links import Effort, JsonMode, OutputLimitField
from harness.adapters.messages import Mode
from harness.config import Count, Seconds, Settings, Text, VariableName
from harness.spend.money import MAX_USD
from harness.spend.prices import Price


def _link_as_table(entry: Any) -> Any:
    return {"link": entry} if isinstance(entry, str) else entry


def _as_list(entry: Any) -> Any:
    return entry if isinstance(entry, list) else [entry]


class ProviderEntry(Settings):
    api: Text
    base_url: Text | None = None
    api_key_env: VariableName | None = None
    max_concurrent: Count = 64
    free: StrictBool = False
    output_limit_field: OutputLimitField = "max_tokens"
    json_mode: JsonMode = "json_schema"
    priced_as: Text | None = None


class CliEntry(Settings):
    api: Text
    command: Text | None = None
    upstream: Text | None = None
    unmetered: StrictBool = False
    max_concurrent: Count | None = None
    max_calls: Count = 100
    max_minutes: Seconds = 120
    read: Annotated[list[Text], BeforeValidator(_as_list)] = []


class LinkEntry(Settings):
    link: Text
    effort: Effort | None = None
    vendor: Text | None = None
    pin: Annotated[list[Text], BeforeValidator(_as_list)] = []
    context_tokens: Count | None = None


_Links = list[Annotated[LinkEntry, BeforeValidator(_link_as_table)]]


class RouteEntry(Settings):
    chain: Annotated[_Links, Field(min_length=1)]
    alternative: Annotated[_Links, BeforeValidator(_as_list)] = []
    why: str = ""
    max_output_tokens: Count = 8000
    timeout_seconds: Seconds = 300
    slow_seconds: Seconds | None = None
    stall_seconds: Seconds = 300
    mode: Mode | None = None
    budget_usd: Annotated[Decimal, Field(gt=0, le=MAX_USD)] | None = None


class TableFile(Settings):
    providers: dict[str, dict[str, Any]] = {}
    """Checked once the presets are laid under them, since a CLI and an API have different keys."""
    routes: dict[str, RouteEntry] = {}
    prices: dict[str, Price] = {}
