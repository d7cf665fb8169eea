"""What tokens cost, and the most that a request can cost."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Self

from pydantic import Field, model_validator

from harness.config import Settings
from harness.errors import UnavailableError
from harness.ledger.accounts import Usage

PER_MILLION = 1_000_000
# Some providers write to their cache unasked, and charge this much more for it.
CACHE_WRITE_MARKUP = Decimal("1.25")
_LONG_CACHE_MARKUP = 2
# Some providers raise a smaller output limit to this.
_MIN_OUTPUT_TOKENS = 16
# No request limits the size of a search's results. 8,174 tokens have been seen.
_TOKENS_PER_SEARCH = 25_000
_LARGEST_CONTEXT = 1_100_000

_Rate = Annotated[Decimal, Field(ge=0, le=PER_MILLION)]


@dataclass(frozen=True)
class PromptSize:
    tokens: int
    """A ceiling, for the part that can be measured."""
    images: int = 0
    opaque: bool = False
    """Whether it has a part that only the model's context limits."""
    long_cache: bool = False


@dataclass(frozen=True)
class TokenCeiling:
    """The most that a request can use."""

    prompt: PromptSize
    output_tokens: int
    passes: int = 1
    """The provider runs the model again after each search or compaction."""
    searches: int = 0
    markup: Decimal = Decimal(1)

    def input_tokens(self, context: int | None) -> int:
        tokens = max(self.prompt.tokens, (context or _LARGEST_CONTEXT) if self.prompt.opaque else 0)
        # Results arrive one pass at a time, so the average pass holds half of them.
        found = self.searches * _TOKENS_PER_SEARCH * max(self.passes, 2) // 2
        return self.passes * tokens + found


@dataclass(frozen=True)
class Extras:
    """What a reply was billed for, beside its plain tokens."""

    long_cache_tokens: int = 0
    searches: int = 0
    markup: Decimal = Decimal(1)


@dataclass(frozen=True)
class Rates:
    """USD per token, and for each request, image and search."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    request: Decimal = Decimal(0)
    image: Decimal = Decimal(0)
    search: Decimal = Decimal(0)

    @classmethod
    def dearest(cls, options: Iterable[Self]) -> Self:
        return cls(*(max(column) for column in zip(*(vars(o).values() for o in options), strict=True)))

    def cost(self, usage: Usage, extras: Extras) -> Decimal:
        written = min(usage.cache_write_tokens, usage.input_tokens)
        read = min(usage.cache_read_tokens, usage.input_tokens - written)
        kept_long = min(extras.long_cache_tokens, written)
        prompt = (usage.input_tokens - written - read) * self.input + read * self.cache_read
        cache = (written - kept_long) * self.cache_write + kept_long * self._long_cache_write
        tokens = prompt + cache + usage.output_tokens * self.output
        return self.request + extras.searches * self.search + tokens * extras.markup

    def worst_case(self, demand: TokenCeiling, context: int | None) -> Decimal:
        if demand.searches and not self.search and self != FREE:
            raise UnavailableError("its web search has no price")
        write = self._long_cache_write if demand.prompt.long_cache else self.cache_write
        prompt = demand.input_tokens(context) * max(self.input, self.cache_read, write)
        output = demand.passes * max(demand.output_tokens, _MIN_OUTPUT_TOKENS) * self.output
        fees = self.request + demand.prompt.images * self.image + demand.searches * self.search
        return fees + (prompt + output) * demand.markup

    @property
    def _long_cache_write(self) -> Decimal:
        return max(self.cache_write, self.input * _LONG_CACHE_MARKUP)


FREE = Rates(Decimal(0), Decimal(0), Decimal(0), Decimal(0))


class Price(Settings):
    """A `[prices]` entry of the route table, in USD per million tokens."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    search: _Rate = Decimal(0)
    """USD for one web search."""

    @model_validator(mode="after")
    def _not_free(self) -> Self:
        if not (self.input or self.output):
            raise ValueError("a price cannot be all zero; declare the provider with free = true")
        return self

    @property
    def rates(self) -> Rates:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input * CACHE_WRITE_MARKUP if self.cache_write is None else self.cache_write
        input_rate, output, read, write = (r / PER_MILLION for r in (self.input, self.output, read, write))
        return Rates(input_rate, output, read, write, search=self.search)
