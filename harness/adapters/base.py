"""What dispatch needs of any way to reach a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic_core import to_json

from harness.spend.gate import Tab
from harness.spend.prices import Rates

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
OutputLimitField = Literal["max_tokens", "max_completion_tokens"]

_SHORTEST_REAL_KEY = 8


@dataclass(frozen=True)
class Provider:
    name: str
    api: str
    base_url: str
    key_variable: str
    needs_key: bool
    key: str = field(default="", repr=False)
    max_concurrent: int = 64
    output_limit_field: OutputLimitField = "max_tokens"

    @property
    def lacks_key(self) -> bool:
        return self.needs_key and not self.key

    @property
    def secret(self) -> bytes | None:
        """The key, unless it is a placeholder such as "none", which ordinary text may hold too."""
        return self.key.encode() if len(self.key) >= _SHORTEST_REAL_KEY else None


@dataclass(frozen=True)
class Link:
    provider: str
    model: str
    vendors: frozenset[str] = frozenset()
    """Every name that the model's maker goes by."""
    rates: Rates | None = None
    """From the route table. None leaves it to the provider's catalogue."""
    effort: Effort | None = None
    pin: tuple[str, ...] = ()
    context_tokens: int | None = None

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"


@dataclass(frozen=True)
class Query:
    system: str
    stable: str
    """The part of the brief that many calls share. It goes first, so that prompt caches hit."""
    fresh: str
    schema: Mapping[str, Any]
    max_output_tokens: int
    timeout_seconds: float

    @property
    def prompt_bytes(self) -> int:
        return len((self.system + self.stable + self.fresh).encode()) + len(to_json(self.schema))

    @property
    def likely_prompt_tokens(self) -> int:
        """For fitting a context. Money is reserved on a ceiling instead."""
        return self.prompt_bytes // 3


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool


class Adapter(Protocol):
    """Each method raises a `LinkError` where the fault lies with the link."""

    async def probe(self, link: Link) -> None:
        """Check, at no cost, that the link could answer."""

    async def quote(self, link: Link, query: Query) -> int:
        """The most that one attempt can cost, in nano-dollars."""

    async def complete(self, link: Link, query: Query, tab: Tab) -> Reply:
        """Make one attempt. Every request that it sends is reserved on `tab` first, and settled after."""

    async def aclose(self) -> None: ...
