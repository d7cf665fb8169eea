"""The route table as it is written."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool

from harness.adapters.base import Effort, OutputLimitField
from harness.config import Count, Seconds, Settings, Text, VariableName
from harness.contracts.contract import Mode
from harness.spend.money import MAX_USD
from harness.spend.prices import Price


def _link_as_table(entry: Any) -> Any:
    return {"link": entry} if isinstance(entry, str) else entry


class ProviderEntry(Settings):
    api: Text | None = None
    base_url: Text | None = None
    api_key_env: VariableName | None = None
    max_concurrent: Count = 64
    free: StrictBool = False
    output_limit_field: OutputLimitField = "max_tokens"


class LinkEntry(Settings):
    link: Text
    effort: Effort | None = None
    vendor: Text | None = None
    pin: Annotated[list[Text], BeforeValidator(lambda pin: [pin] if isinstance(pin, str) else pin)] = []
    context_tokens: Count | None = None


class RouteEntry(Settings):
    chain: Annotated[list[Annotated[LinkEntry, BeforeValidator(_link_as_table)]], Field(min_length=1)]
    why: str = ""
    max_output_tokens: Count = 8000
    timeout_seconds: Seconds = 300
    mode: Mode | None = None
    budget_usd: Annotated[Decimal, Field(gt=0, le=MAX_USD)] | None = None


class TableFile(Settings):
    providers: dict[str, ProviderEntry] = {}
    routes: dict[str, RouteEntry] = {}
    prices: dict[str, Price] = {}
