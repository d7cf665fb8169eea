"""The public interface with which another package adds an HTTP API.

A plugin only translates requests and replies. Harness reserves the money, sends and settles.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """What to ask a model, for a plugin to turn into an `HttpRequest`."""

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
    """The POST request that a plugin wants sent."""

    path: str
    """Below the provider's `base_url`, beginning with a slash."""
    body: dict[str, Any]
    """Sent as JSON, and kept in the ledger."""


@dataclass(frozen=True, kw_only=True)
class Completion:
    """A model's reply, as a plugin read it.

    With no cost and no token counts, the whole reservation is charged.
    """

    text: str
    truncated: bool = False
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: Decimal | None = None


class Adapter(Protocol):
    """Translates for one HTTP API. Register such a class under the entry point group `harness.adapters`."""

    def headers(self, key: str) -> Mapping[str, str]:
        """Return the headers to send with every request. `key` is empty if the provider has none."""

    def request(self, prompt: Prompt) -> HttpRequest:
        """Write the request for a prompt."""

    def read(self, reply: dict[str, Any]) -> Completion:
        """Read the JSON object of a 2xx reply. Its fractions are given as `Decimal`."""
