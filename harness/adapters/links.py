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
    """A model API."""

    name: str
    api: str
    base_url: str
    key_variable: str
    needs_key: bool
    key: str = field(default="", repr=False)
    max_concurrent: int = 64
    output_limit_field: OutputLimitField = "max_tokens"
    json_mode: JsonMode = "json_schema"
    priced_as: str | None = None
    """Its id in genai-prices."""
    free: bool = False
    prices: Mapping[str, Rates] = field(default_factory=dict)

    @property
    def lacks_key(self) -> bool:
        return self.needs_key and not self.key

    @property
    def secret(self) -> bytes | None:
        return self.key.encode() if len(self.key) >= SHORTEST_REAL_KEY else None

    def declared_rates(self, model: str) -> Rates | None:
        """From the route table. None leaves it to a catalogue."""
        return FREE if self.free else self.prices.get(model)


@dataclass(frozen=True)
class CliProvider:
    """An agent CLI."""

    name: str
    api: str
    command: str
    upstream: str | None
    """The provider that its requests are metered on. None if there is none."""
    unmetered: bool
    """Whether the table lets it run on its own login."""
    max_concurrent: int
    max_calls: int
    max_minutes: float
    read: Sequence[Path] = ()


@dataclass(frozen=True)
class Link:
    provider: str
    model: str
    vendors: frozenset[str] = frozenset()
    """Every name that the model's maker goes by."""
    effort: Effort | None = None
    pin: tuple[str, ...] = ()
    context_tokens: int | None = None

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"
