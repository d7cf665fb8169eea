"""What tokens cost, and the most that a request can cost."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Self

from pydantic import Field, model_validator

from harness.config import Settings
from harness.ledger.accounts import Usage

PER_MILLION = 1_000_000
# Some providers write to their cache unasked, and charge this much more for it.
CACHE_WRITE_MARKUP = Decimal("1.25")
# Providers add chat templates and system text of their own: 687 tokens have been seen on three words.
HIDDEN_PROMPT_TOKENS = 1024
# Some providers raise a smaller output limit to this.
MIN_OUTPUT_TOKENS = 16

_Rate = Annotated[Decimal, Field(ge=0, le=PER_MILLION)]


@dataclass(frozen=True)
class Rates:
    """USD per token, and per request."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    request: Decimal = Decimal(0)

    @classmethod
    def dearest(cls, options: Iterable[Self]) -> Self:
        return cls(*(max(column) for column in zip(*(vars(o).values() for o in options), strict=True)))

    def cost(self, usage: Usage) -> Decimal:
        written = min(usage.cache_write_tokens, usage.input_tokens)
        read = min(usage.cache_read_tokens, usage.input_tokens - written)
        prompt = (usage.input_tokens - written - read) * self.input
        cache = written * self.cache_write + read * self.cache_read
        return self.request + prompt + cache + usage.output_tokens * self.output

    def worst_case(self, prompt_tokens: int, output_limit: int) -> Decimal:
        prompt = prompt_tokens * max(self.input, self.cache_read, self.cache_write)
        return self.request + prompt + max(output_limit, MIN_OUTPUT_TOKENS) * self.output


FREE = Rates(Decimal(0), Decimal(0), Decimal(0), Decimal(0))


def most_tokens(prompt_bytes: int) -> int:
    """A ceiling that needs no tokenizer: no token is shorter than a byte."""
    return prompt_bytes + HIDDEN_PROMPT_TOKENS


class Price(Settings):
    """A `[prices]` entry of the route table, in USD per million tokens."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None

    @model_validator(mode="after")
    def _not_free(self) -> Self:
        if not (self.input or self.output):
            raise ValueError("a price cannot be all zero; declare the provider with free = true")
        return self

    @property
    def rates(self) -> Rates:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input * CACHE_WRITE_MARKUP if self.cache_write is None else self.cache_write
        return Rates(*(rate / PER_MILLION for rate in (self.input, self.output, read, write)))
