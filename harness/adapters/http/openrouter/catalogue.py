"""OpenRouter's live list of models, and of the endpoints that serve each at its own price."""

import asyncio
import time
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from harness.adapters.http.client import ProviderClient
from harness.adapters.http.errors import refusal
from harness.adapters.http.exchange import dig
from harness.adapters.http.ollama.lookups import from_ollamas_library
from harness.config import problems
from harness.errors import TransientError, UnavailableError
from harness.events.stream import warn
from harness.spend.prices import CACHE_WRITE_MARKUP, Rates

# With a key of the account's own, the upstream bill comes with OpenRouter's fee on top.
OWN_KEY_FEE = Decimal("1.05")
_FRESH_SECONDS = 3600
_RETRY_SECONDS = 300
_OPT_IN_TIERS = ("/priority", "/fast", "/ultrafast", "/flex")

_PerToken = Annotated[Decimal, Field(le=1000)]


class _Tier(BaseModel):
    """USD per token. In an override, what is left out stays as it was."""

    prompt: _PerToken | None = None
    completion: _PerToken | None = None
    internal_reasoning: _PerToken | None = None
    input_cache_read: _PerToken | None = None
    input_cache_write: _PerToken | None = None
    audio: _PerToken | None = None
    request: _PerToken | None = None
    image: _PerToken | None = None
    min_prompt_tokens: int | None = None


class Pricing(_Tier):
    overrides: list[_Tier] | None = None

    @property
    def is_fixed(self) -> bool:
        """Routers list -1."""
        return all(rate is not None and rate >= 0 for rate in (self.prompt, self.completion))

    def rates(self, prompt_tokens: int, media: bool = False) -> Rates:
        """The dearest that can apply up to that size. An override for some hours counts at all hours."""
        tiers = [self, *(t for t in self.overrides or () if prompt_tokens > (t.min_prompt_tokens or 0))]
        if (key := (len(tiers), media)) not in self._known:
            self._known[key] = self._dearest(tiers, media)
        return self._known[key]

    @cached_property
    def _known(self) -> dict[tuple[int, bool], Rates]:
        return {}

    @staticmethod
    def _dearest(tiers: list[_Tier], media: bool) -> Rates:
        def dearest(*keys: str) -> Decimal:
            return max(getattr(tier, key) or Decimal(0) for tier in tiers for key in keys)

        prompt = dearest("prompt")
        write = dearest("input_cache_write") or prompt * CACHE_WRITE_MARKUP
        return Rates(
            input=prompt,
            output=dearest("completion", "internal_reasoning"),
            cache_read=dearest("input_cache_read") or prompt,
            # A reservation takes the dearest of the input rates, so this one stands for audio too.
            cache_write=max(prompt, write, dearest("audio") if media else prompt),
            request=dearest("request"),
            image=dearest("image"),
        )


class Endpoint(BaseModel):
    tag: str | None = None
    service_tier: str | None = None
    pricing: Pricing = Pricing()
    context_length: int | None = None
    max_prompt_tokens: int | None = None
    max_completion_tokens: int | None = None
    supported_parameters: list[str] | None = None

    @property
    def is_opt_in(self) -> bool:
        """A dearer or slower tier, which a request that names it would be given."""
        return self.service_tier not in (None, "default") or (self.tag or "").endswith(_OPT_IN_TIERS)

    def supports(self, parameter: str) -> bool:
        return self.supported_parameters is None or parameter in self.supported_parameters


_ENDPOINTS = TypeAdapter(list[Endpoint])


@dataclass(frozen=True)
class Listing:
    canonical_name: str
    endpoints: list[Endpoint]
    must_reason: bool = False


class Catalogue:
    def __init__(self, transport: ProviderClient) -> None:
        self._transport = transport
        self._lock = asyncio.Lock()
        self._expires = 0.0
        self._models: dict[str, Any] = {}
        self._listings: dict[str, Listing] = {}

    def expire(self) -> None:
        self._expires = 0

    async def find(self, model: str) -> Listing | None:
        async with self._lock:
            if time.monotonic() >= self._expires:
                await self._refresh()
            if model in self._models and model not in self._listings:
                self._listings[model] = await self._describe(model)
            return self._listings.get(model)

    async def _refresh(self) -> None:
        try:
            self._models = {str(dig(entry, "id")): entry for entry in await self._list_models()}
            self._listings = {m: await self._describe(m) for m in self._listings if m in self._models}
            self._expires = time.monotonic() + _FRESH_SECONDS
        except TransientError as error:
            if not self._listings:
                raise
            # Old prices are safe to go on with, since each request carries them as its max_price.
            warn("the catalogue was not refreshed", detail=str(error))
            self._expires = time.monotonic() + _RETRY_SECONDS

    async def _list_models(self) -> list[Any]:
        if not isinstance(listed := await self._fetch("/models"), list):
            raise TransientError("the catalogue is not a list of models")
        if from_ollamas_library(listed):
            raise UnavailableError(
                'the server is Ollama, which would cut long prompts: give it a provider with api = "openai"'
            )
        return listed

    async def _describe(self, model: str) -> Listing:
        entry = self._models[model]
        endpoints = dig(await self._fetch(f"/models/{quote(model, safe='/:')}/endpoints"), "endpoints")
        if endpoints is None:
            # Only the top provider is known then, and max_price holds the others to its rates.
            limit = dig(entry, "top_provider", "max_completion_tokens")
            endpoints = [entry | {"max_completion_tokens": limit}]
        name = str(entry.get("canonical_slug") or model)
        must_reason = dig(entry, "reasoning", "mandatory")
        try:
            return Listing(name, _ENDPOINTS.validate_python(endpoints), must_reason is True)
        except ValidationError as error:
            raise UnavailableError(f"its catalogue entry cannot be read: {problems(error)[0]}") from error

    async def _fetch(self, path: str) -> Any:
        exchange = await self._transport.get(path)
        if exchange.refused and exchange.status != 404:
            raise refusal(exchange)
        return exchange.document.get("data")
