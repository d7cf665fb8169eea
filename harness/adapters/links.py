"""Providers and links. A link is one model at one provider."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from harness.keys import SHORTEST_REAL_KEY
from harness.spend.prices import FREE, Rates

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
OutputLimitField = Literal["max_tokens", "max_completion_tokens"]
JsonMode = Literal["json_schema", "json_object"]


@dataclass(frozen=True)
class Provider:
    """An HTTP API that serves models, as the route table describes it."""

    name: str
    api: str
    """The kind of API, which chooses the adapter."""
    base_url: str
    key_variable: str
    """The environment variable that holds the key."""
    needs_key: bool
    key: str = field(default="", repr=False)
    max_concurrent: int = 64
    output_limit_field: OutputLimitField = "max_tokens"
    json_mode: JsonMode = "json_schema"
    priced_as: str | None = None
    """The id of this provider in the genai-prices list."""
    free: bool = False
    tools: bool = False
    """Whether its models take tools. OpenRouter's catalogue then says which of them do."""
    prices: Mapping[str, Rates] = field(default_factory=dict)
    """The route table's own prices, by model."""

    @property
    def lacks_key(self) -> bool:
        return self.needs_key and not self.key

    @property
    def secret(self) -> bytes | None:
        """The key to keep out of replies and errors. None if the key is only a placeholder."""
        return self.key.encode() if len(self.key) >= SHORTEST_REAL_KEY else None

    def declared_rates(self, model: str) -> Rates | None:
        """Return the route table's price for a model, or None if a catalogue must supply one."""
        return FREE if self.free else self.prices.get(model)


@dataclass(frozen=True)
class CliProvider:
    """An agent CLI that serves models, as the route table describes it."""

    name: str
    api: str
    command: str
    upstream: str | None
    """The provider that the gateway sends the CLI's requests to, if there is one."""
    unmetered: bool
    """Whether the route table lets the CLI run on its own login, outside the gateway."""
    max_concurrent: int
    max_calls: int
    max_minutes: float
    read: Sequence[Path] = ()
    """More paths that the CLI may read inside its sandbox."""


@dataclass(frozen=True)
class Link:
    """One model at one provider, with the settings that a chain gives it."""

    provider: str
    model: str
    vendors: frozenset[str] = frozenset()
    """Every name that the model's maker goes by."""
    effort: Effort | None = None
    pin: tuple[str, ...] = ()
    """The OpenRouter endpoints that may serve the model, in order. Empty allows any."""
    context_tokens: int | None = None

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"
