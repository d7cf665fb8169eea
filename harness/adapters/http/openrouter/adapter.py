"""OpenRouter: each request is priced for the endpoints that may serve it, and held to them."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.errors import refusal
from harness.adapters.http.exchange import Document, Exchange, count_at, dig, objects_at
from harness.adapters.http.formats import base, chat_completions
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, ParsedReply, RequestLimits
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.metered import MeteredAdapter, PricedRequest
from harness.adapters.http.openrouter import images
from harness.adapters.http.openrouter.catalogue import OWN_KEY_FEE, Catalogue, Endpoint, Listing
from harness.adapters.links import Link, Provider
from harness.adapters.messages import ModelRequest
from harness.adapters.protocol import ProbeResult
from harness.errors import AccountError, PromptTooLongError, UnavailableError
from harness.spend.prices import PER_MILLION, Rates, TokenCeiling

# An account can switch these on for every call. They add fees, cut the prompt or rewrite the reply.
_PLUGINS_OFF = {name: {"enabled": False} for name in ("web", "context-compression", "response-healing")}
# One search with a listed fee. A vendor's own engine may search any number of times.
_ONE_SEARCH = {"engine": "exa", "max_results": 5}
_SEARCH_FEE = Decimal("0.007")
_PDF_WITHOUT_FEES = {"pdf": {"engine": "native"}}


class OpenRouter(MeteredAdapter):
    wires = (chat_completions.CHAT,)
    lookups = re.compile(r"/generation|/models(/[\w-]+/\w[\w.:-]*/endpoints)?")

    def __init__(self, provider: Provider) -> None:
        super().__init__(provider)
        self._catalogue = Catalogue(self.transport)

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        exchange = await self.transport.get("/key")
        if exchange.refused and exchange.status != 404:
            raise refusal(exchange)
        left = dig(exchange.document, "data", "limit_remaining")
        if isinstance(left, int | Decimal) and left <= 0:
            raise AccountError("the key's own spending limit is used up")
        if image:
            return ProbeResult((await images.offer(self.transport, link, "")).rates(0))
        _, endpoints = await self._find(link)
        rates = self.provider.declared_rates(link.model) or Rates.dearest(
            e.pricing.rates(0) for e in endpoints
        )
        return ProbeResult(rates, link.context_tokens or _context(endpoints))

    async def price(
        self, api_format: ApiFormat, path: str, body: Document, bounded: CappedRequest
    ) -> PricedRequest:
        base.refuse_fields(body, "models", "route", "preset")
        if any(plugin.get("enabled") is not False for plugin in objects_at(body, "plugins")):
            raise base.unbounded("a plugin")
        listing, endpoints = await self._find(Link(self.provider.name, bounded.model))
        return self._priced(body, bounded.demand, listing, endpoints)

    async def look_up_cost(self, generation_id: str) -> tuple[Decimal, tuple[int | None, int | None]]:
        """With its tokens in and out."""
        exchange = await self.transport.get(f"/generation?{urlencode({'id': generation_id})}")
        if exchange.status == 404:
            raise UnavailableError("OpenRouter has no record of it yet, which does not mean that it was free")
        if exchange.refused:
            raise refusal(exchange)
        found = dig(exchange.document, "data")
        usage = {"cost": dig(found, "total_cost"), "is_byok": dig(found, "is_byok"), "cost_details": found}
        if dig(found, "id") not in (None, generation_id) or (cost := chat_completions.billed(usage)) is None:
            raise UnavailableError("OpenRouter's record of it gives no cost")
        return cost, (count_at(found, "native_tokens_prompt"), count_at(found, "native_tokens_completion"))

    async def _offer(self, link: Link, query: ModelRequest) -> PricedRequest:
        if query.wants_image:
            if query.attachments:
                raise UnavailableError("an image is made from words alone")
            return await images.offer(self.transport, link, query.text)
        listing, endpoints = await self._find(link)
        endpoints, output_limit = _large_enough(link, query, endpoints)
        structured = [e for e in endpoints if query.schema and e.supports("structured_outputs")]
        endpoints = structured or endpoints
        body = chat_completions.request(
            link, query, "json_schema" if structured else None, "anthropic" in link.vendors
        )
        body["provider"] = _routing(link, endpoints, listing)
        if link.effort:
            body["reasoning"] = {"effort": link.effort}
        demand = chat_completions.CHAT.bound(
            chat_completions.PATH, body, RequestLimits(output_limit), self.provider
        ).demand
        return self._priced(body, replace(demand, searches=int(query.mode == "web")), listing, endpoints)

    def _priced(
        self, body: Document, demand: TokenCeiling, listing: Listing, endpoints: list[Endpoint]
    ) -> PricedRequest:
        declared = self.provider.declared_rates(body["model"])
        context = _context(endpoints)

        def rates(tokens: int) -> Rates:
            listed = (endpoint.pricing.rates(tokens, demand.prompt.opaque) for endpoint in endpoints)
            return replace(declared or Rates.dearest(listed), search=_SEARCH_FEE)

        if all(e.supports("max_completion_tokens") and not e.supports("max_tokens") for e in endpoints):
            body["max_completion_tokens"] = body.pop(self.provider.output_limit_field)
        ceiling = rates(demand.input_tokens(context))
        plugins: Document = _PLUGINS_OFF | ({"web": _ONE_SEARCH} if demand.searches else {})
        plugins |= {"file-parser": _PDF_WITHOUT_FEES} if demand.prompt.opaque else {}
        body["plugins"] = [{"id": name, **settings} for name, settings in plugins.items()]
        base.table_at(body, "provider")["max_price"] = _max_price(ceiling)
        worst_case = ceiling.worst_case(demand, context) * OWN_KEY_FEE
        fee = demand.searches * _SEARCH_FEE
        return PricedRequest(
            chat_completions.CHAT,
            ProviderRequest(chat_completions.PATH, as_json(body)),
            worst_case,
            lambda tokens: replace(listed := rates(tokens), request=listed.request + fee),
            (body["model"], listing.canonical_name),
        )

    async def _find(self, link: Link) -> tuple[Listing, list[Endpoint]]:
        if ":online" in link.model:
            raise UnavailableError("web search has fees that no request can bound; drop :online")
        priced = self.provider.declared_rates(link.model) is not None
        if not (listing := await self._catalogue.find(link.model)) and not priced:
            raise UnavailableError("it is not in OpenRouter's catalogue, so it has no price")
        listing = listing or Listing(link.model, [Endpoint()])
        return listing, _usable(link, listing, priced)

    def _receipt(self, offer: PricedRequest, exchange: Exchange) -> ParsedReply:
        if exchange.status == 404:  # prices may have risen past our max_price
            self._catalogue.expire()
        return offer.reader.receipt(exchange)


def _context(endpoints: list[Endpoint]) -> int | None:
    return max(endpoint.context_length or 0 for endpoint in endpoints) or None


def _serves(slug: str, endpoint: Endpoint) -> bool:
    """A bare slug covers a provider's regions and variants, but not its dearer or slower tiers."""
    tag = endpoint.tag
    return tag is None or tag == slug or (tag.startswith(f"{slug}/") and not endpoint.is_opt_in)


def _usable(link: Link, listing: Listing, priced: bool) -> list[Endpoint]:
    if link.pin:
        endpoints = [e for e in listing.endpoints if any(_serves(slug, e) for slug in link.pin)]
    else:
        endpoints = [e for e in listing.endpoints if not e.is_opt_in]
    if not endpoints:
        tags = ", ".join(e.tag for e in listing.endpoints if e.tag)
        raise UnavailableError(f"no endpoint matches its pin; it has {tags}" if tags else "nobody serves it")
    if not (endpoints := [e for e in endpoints if priced or e.pricing.is_fixed]):
        raise UnavailableError("it has no fixed price")
    if not (endpoints := [e for e in endpoints if not link.effort or e.supports("reasoning")]):
        raise UnavailableError("it takes no effort setting")
    if link.effort == "none" and listing.must_reason:
        raise UnavailableError("its reasoning cannot be switched off")
    return endpoints


def _large_enough(link: Link, query: ModelRequest, endpoints: list[Endpoint]) -> tuple[list[Endpoint], int]:
    """The endpoints that hold the prompt and allow the longest reply, and that length."""
    prompt = query.likely_prompt_tokens
    wanted = query.max_output_tokens

    def reply_limit(endpoint: Endpoint) -> int:
        limit = min(wanted, endpoint.max_completion_tokens or wanted)
        contexts = filter(None, (endpoint.context_length, link.context_tokens))
        fits = prompt <= (endpoint.max_prompt_tokens or prompt) and all(prompt + limit <= c for c in contexts)
        return limit if fits else 0

    if not (longest := max(map(reply_limit, endpoints))):
        raise PromptTooLongError(
            f"no endpoint holds about {prompt:,} tokens of prompt and {wanted:,} of reply (max_output_tokens)"
        )
    return [e for e in endpoints if reply_limit(e) == longest], longest


def _routing(link: Link, endpoints: list[Endpoint], listing: Listing) -> dict[str, Any]:
    routing: dict[str, Any] = {"require_parameters": True}
    if link.pin:
        order = [slug for slug in link.pin if any(_serves(slug, e) for e in endpoints)]
        return routing | {"only": order, "order": order, "allow_fallbacks": False}
    if len(endpoints) < len(listing.endpoints) and all(e.tag for e in endpoints):
        return routing | {"only": [e.tag for e in endpoints]}
    return routing


def _max_price(rates: Rates) -> dict[str, str]:
    prices = {"prompt": rates.input * PER_MILLION, "completion": rates.output * PER_MILLION}
    return {key: f"{usd.normalize():f}" for key, usd in (prices | {"request": rates.request}).items()}
