"""OpenRouter's endpoints and their prices. An endpoint is one host's way of serving one model."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Annotated

from pydantic import BaseModel, Field

from harness.spend.prices import CACHE_WRITE_MARKUP, Rates

OWN_KEY_FEE = Decimal("1.05")
"""The markup to reserve. With the account's own key, OpenRouter's fee comes on top of the host's bill."""
_OPT_IN_TIERS = ("/priority", "/fast", "/ultrafast", "/flex")

_PerToken = Annotated[Decimal, Field(le=1000)]


class _PriceTier(BaseModel):
    """Prices in USD per token. In an override, a price that is left out stays as it was."""

    prompt: _PerToken | None = None
    completion: _PerToken | None = None
    internal_reasoning: _PerToken | None = None
    input_cache_read: _PerToken | None = None
    input_cache_write: _PerToken | None = None
    audio: _PerToken | None = None
    request: _PerToken | None = None
    image: _PerToken | None = None
    min_prompt_tokens: int | None = None


class EndpointPricing(_PriceTier):
    """An endpoint's base prices, with the overrides for long prompts or for certain hours."""

    overrides: list[_PriceTier] | None = None

    @property
    def is_fixed(self) -> bool:
        """Whether the price is known before the request. A model that routes to others lists -1."""
        return all(rate is not None and rate >= 0 for rate in (self.prompt, self.completion))

    def rates(self, prompt_tokens: int, has_media: bool = False) -> Rates:
        """Return the dearest rates that can apply to a prompt of up to that size.

        An override for certain hours counts at all hours.
        """
        overrides = [tier for tier in self.overrides or () if prompt_tokens > (tier.min_prompt_tokens or 0)]
        key = (len(overrides), has_media)
        if key not in self._rates_cache:
            self._rates_cache[key] = _dearest_rates([self, *overrides], has_media)
        return self._rates_cache[key]

    @cached_property
    def _rates_cache(self) -> dict[tuple[int, bool], Rates]:
        return {}


class Endpoint(BaseModel):
    """One host that serves a model, with its prices and limits. None means that OpenRouter does not say."""

    tag: str | None = None
    """The host's slug, with any region or variant after a slash."""
    provider_name: str | None = None
    """The host's display name, which is how an error names it."""
    service_tier: str | None = None
    pricing: EndpointPricing = EndpointPricing()
    context_length: int | None = None
    max_prompt_tokens: int | None = None
    max_completion_tokens: int | None = None
    supported_parameters: list[str] | None = None

    @property
    def is_opt_in(self) -> bool:
        """Whether this is a dearer or slower tier, which serves only a request that names it."""
        return self.service_tier not in (None, "default") or (self.tag or "").endswith(_OPT_IN_TIERS)

    @property
    def host(self) -> str:
        """The host's slug alone. Empty if OpenRouter does not say."""
        return (self.tag or "").partition("/")[0]

    def is_hosted_by(self, upstream: str) -> bool:
        """Whether this is an endpoint of the host that an error named, by its display name or its slug."""
        return upstream == self.provider_name or upstream.lower().replace(" ", "-") == self.host

    @property
    def takes_tools(self) -> bool:
        """Unlike any other parameter, tools are sent only where they are listed."""
        return "tools" in (self.supported_parameters or ())

    def supports(self, parameter: str) -> bool:
        return self.supported_parameters is None or parameter in self.supported_parameters

    def matches_pin(self, slug: str) -> bool:
        """Whether a pin names this endpoint. A bare slug covers regions and variants, but no opt-in tier."""
        if self.tag is None or self.tag == slug:
            return True
        return self.tag.startswith(f"{slug}/") and not self.is_opt_in


@dataclass(frozen=True, kw_only=True)
class CatalogueModel:
    """A model in OpenRouter's catalogue, with all of its endpoints."""

    canonical_name: str
    endpoints: list[Endpoint]
    must_reason: bool = False
    retires_on: date | None = None


def _dearest_rates(tiers: list[_PriceTier], has_media: bool) -> Rates:
    def dearest(*names: str) -> Decimal:
        return max(getattr(tier, name) or Decimal(0) for tier in tiers for name in names)

    input_rate = dearest("prompt")
    cache_write = max(input_rate, dearest("input_cache_write") or input_rate * CACHE_WRITE_MARKUP)
    if has_media:
        # A reservation takes the dearest of the input rates, so this one stands for audio too.
        cache_write = max(cache_write, dearest("audio"))
    return Rates(
        input=input_rate,
        output=dearest("completion", "internal_reasoning"),
        cache_read=dearest("input_cache_read") or input_rate,
        cache_write=cache_write,
        request=dearest("request"),
        image=dearest("image"),
    )
