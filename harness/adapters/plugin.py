"""What a third party writes to add an HTTP API. It only translates: we reserve, send and settle."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol


@dataclass(frozen=True, kw_only=True)
class Prompt:
    model: str
    system: str
    text: str
    schema: Mapping[str, Any] | None
    """The JSON schema of the reply, or None for prose. The reply is validated either way."""
    max_output_tokens: int
    """The request must hold the reply to this, reasoning included, since the reservation counts on it."""
    effort: str | None


@dataclass(frozen=True, kw_only=True)
class HttpRequest:
    """A POST."""

    path: str
    """Below the provider's `base_url`, beginning with a slash."""
    body: dict[str, Any]
    """Sent as JSON, and kept in the ledger."""


@dataclass(frozen=True, kw_only=True)
class Completion:
    """With no cost and no token counts, the whole reservation is charged."""

    text: str
    truncated: bool = False
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: Decimal | None = None


class Adapter(Protocol):
    """Register a class with these methods under the entry point group `harness.adapters`."""

    def headers(self, key: str) -> Mapping[str, str]:
        """Those of every request. `key` is empty if the provider has none."""

    def request(self, prompt: Prompt) -> HttpRequest: ...

    def read(self, reply: dict[str, Any]) -> Completion:
        """Is given the JSON object of a 2xx reply, with its fractions as `Decimal`."""
