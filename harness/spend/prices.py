"""What tokens cost, and the most that a request can cost."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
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
    """What can be known of a prompt's size before it is sent."""

    tokens: int
    """The most tokens that its measurable parts can take."""
    images: int = 0
    opaque: bool = False
    """Whether it has a part that cannot be measured, so that only the model's context limits its size."""
    long_cache: bool = False
    """Whether it asks for a long-lived cache, which costs more to write."""


@dataclass(frozen=True)
class TokenCeiling:
    """The most tokens and searches that a request can use."""

    prompt: PromptSize
    output_tokens: int
    """The output limit of each pass."""
    passes: int = 1
    """How often the model may run. The provider runs it again after each search or compaction."""
    searches: int = 0
    markup: Decimal = Decimal(1)
    """The largest factor that the provider may put on the price of tokens."""

    def input_tokens(self, context: int | None) -> int:
        """The most input tokens over all passes. `context` is the model's window, if that is known."""
        prompt_tokens = self.prompt.tokens
        if self.prompt.opaque:
            prompt_tokens = max(prompt_tokens, context or _LARGEST_CONTEXT)
        # Results arrive one pass at a time, so the average pass holds half of them.
        search_tokens = self.searches * _TOKENS_PER_SEARCH * max(self.passes, 2) // 2
        return self.passes * prompt_tokens + search_tokens


@dataclass(frozen=True)
class Extras:
    """What a reply was billed for, beside its plain tokens."""

    long_cache_tokens: int = 0
    """Of the tokens that were written to the cache, those written to the long-lived one."""
    searches: int = 0
    markup: Decimal = Decimal(1)
    """The factor that the provider put on the price of tokens."""


@dataclass(frozen=True)
class Rates:
    """A model's prices in USD: per token, and for each request, image and search."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    request: Decimal = Decimal(0)
    image: Decimal = Decimal(0)
    search: Decimal = Decimal(0)

    @classmethod
    def dearest(cls, options: Iterable[Self]) -> Self:
        """Combine several sets of rates, of which there must be one at least, into the highest of each."""
        all_rates = list(options)
        names = [field.name for field in fields(cls)]
        return cls(**{name: max(getattr(rates, name) for rates in all_rates) for name in names})

    def cost(self, usage: Usage, extras: Extras) -> Decimal:
        """What a finished request cost, in USD."""
        # The cached tokens are among the input tokens, so they cannot be more, whatever a provider reports.
        written_tokens = min(usage.cache_write_tokens, usage.input_tokens)
        read_tokens = min(usage.cache_read_tokens, usage.input_tokens - written_tokens)
        uncached_tokens = usage.input_tokens - written_tokens - read_tokens
        long_tokens = min(extras.long_cache_tokens, written_tokens)
        short_tokens = written_tokens - long_tokens

        prompt_cost = uncached_tokens * self.input + read_tokens * self.cache_read
        cache_write_cost = short_tokens * self.cache_write + long_tokens * self._long_cache_write
        token_cost = prompt_cost + cache_write_cost + usage.output_tokens * self.output
        return self.request + extras.searches * self.search + token_cost * extras.markup

    def worst_case(self, ceiling: TokenCeiling, context: int | None) -> Decimal:
        """The most that a request can cost, in USD. This is the amount that the gate reserves."""
        if ceiling.searches and not self.search and self != FREE:
            raise UnavailableError("its web search has no price")
        write_rate = self._long_cache_write if ceiling.prompt.long_cache else self.cache_write
        prompt_cost = ceiling.input_tokens(context) * max(self.input, self.cache_read, write_rate)
        output_cost = ceiling.passes * max(ceiling.output_tokens, _MIN_OUTPUT_TOKENS) * self.output
        fees = self.request + ceiling.prompt.images * self.image + ceiling.searches * self.search
        return fees + (prompt_cost + output_cost) * ceiling.markup

    @property
    def _long_cache_write(self) -> Decimal:
        return max(self.cache_write, self.input * _LONG_CACHE_MARKUP)


FREE = Rates(input=Decimal(0), output=Decimal(0), cache_read=Decimal(0), cache_write=Decimal(0))


class Price(Settings):
    """A `[prices]` entry of the route table, in USD per million tokens."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    search: _Rate = Decimal(0)
    """USD for one web search."""

    @model_validator(mode="after")
    def _check_not_free(self) -> Self:
        if not (self.input or self.output):
            raise ValueError("a price cannot be all zero; declare the provider with free = true")
        return self

    @property
    def rates(self) -> Rates:
        """The same prices per token. Where a cache price is left out, no discount is assumed."""
        cache_read = self.input if self.cache_read is None else self.cache_read
        cache_write = self.input * CACHE_WRITE_MARKUP if self.cache_write is None else self.cache_write
        return Rates(
            input=self.input / PER_MILLION,
            output=self.output / PER_MILLION,
            cache_read=cache_read / PER_MILLION,
            cache_write=cache_write / PER_MILLION,
            search=self.search,
        )
