"""OpenRouter: each request is priced for the endpoints that may serve it, and held to them."""

from decimal import Decimal
from typing import Any

from pydantic_core import to_json

from harness.adapters import chat
from harness.adapters.base import Link, Provider, Query, Reply
from harness.adapters.metered import MeteredAdapter, Offer, Receipt
from harness.adapters.openrouter_catalogue import Catalogue, Endpoint, Listing
from harness.adapters.transport import Exchange
from harness.errors import AccountError, PromptTooLongError, UnavailableError
from harness.spend.prices import PER_MILLION, Rates, most_tokens

# With a key of the account's own, the upstream bill comes with OpenRouter's fee on top.
_OWN_KEY_FEE = Decimal("1.05")
# An account can switch these on for every call. They add fees, cut the prompt or rewrite the reply.
_PLUGINS_OFF = [{"id": name, "enabled": False} for name in ("web", "context-compression", "response-healing")]
_OPT_IN_TIERS = ("/priority", "/flex")


class OpenRouter(MeteredAdapter):
    def __init__(self, provider: Provider) -> None:
        super().__init__(provider)
        self._catalogue = Catalogue(self._transport)

    async def probe(self, link: Link) -> None:
        exchange = await self._transport.get("/key")
        if exchange.refused and exchange.status != 404:
            raise chat.refusal(exchange)
        left = chat.dig(exchange.document, "data", "limit_remaining")
        if isinstance(left, int | Decimal) and left <= 0:
            raise AccountError("the key's own spending limit is used up")
        _usable(link, await self._listing(link))

    async def _listing(self, link: Link) -> Listing:
        if link.model.endswith(":online"):
            raise UnavailableError("web search has fees that no request can bound; drop :online")
        if listing := await self._catalogue.find(link.model):
            return listing
        if link.rates is None:
            raise UnavailableError("it is not in OpenRouter's catalogue, so it has no price")
        return Listing(link.model, [Endpoint()])

    async def _offer(self, link: Link, query: Query) -> Offer:
        listing = await self._listing(link)
        endpoints, output_limit = _large_enough(link, query, _usable(link, listing))
        structured = [e for e in endpoints if e.supports("structured_outputs")]
        endpoints = structured or endpoints

        def rates(prompt_tokens: int) -> Rates:
            return link.rates or Rates.dearest(e.pricing.rates(prompt_tokens) for e in endpoints)

        prompt_ceiling = most_tokens(query.prompt_bytes)
        ceiling = rates(prompt_ceiling)
        body = chat.request(link, query, structured=bool(structured), mark_cache="anthropic" in link.vendors)
        body["max_tokens"] = output_limit
        body["plugins"] = _PLUGINS_OFF
        body["provider"] = _routing(link, endpoints, listing) | {"max_price": _max_price(ceiling)}
        if link.effort:
            body["reasoning"] = {"effort": link.effort}
        worst_case = ceiling.worst_case(prompt_ceiling, output_limit) * _OWN_KEY_FEE
        return Offer(chat.PATH, to_json(body), worst_case, rates, (link.model, listing.canonical_name))

    def _receipt(self, exchange: Exchange) -> Receipt:
        return chat.receipt(exchange)

    def _reply(self, exchange: Exchange) -> Reply:
        if exchange.status == 404:  # prices may have risen past our max_price
            self._catalogue.expire()
        return chat.reply(exchange)


def _serves(slug: str, endpoint: Endpoint) -> bool:
    """A bare slug covers a provider's regions and variants, but not its dearer or slower tiers."""
    tag = endpoint.tag
    return tag is None or tag == slug or (tag.startswith(f"{slug}/") and not tag.endswith(_OPT_IN_TIERS))


def _usable(link: Link, listing: Listing) -> list[Endpoint]:
    if link.pin:
        endpoints = [e for e in listing.endpoints if any(_serves(slug, e) for slug in link.pin)]
    else:
        endpoints = [e for e in listing.endpoints if not (e.tag or "").endswith(_OPT_IN_TIERS)]
    if not endpoints:
        tags = ", ".join(e.tag for e in listing.endpoints if e.tag)
        raise UnavailableError(f"no endpoint matches its pin; it has {tags}" if tags else "nobody serves it")
    if not (endpoints := [e for e in endpoints if link.rates or e.pricing.is_fixed]):
        raise UnavailableError("it has no fixed price")
    if not (endpoints := [e for e in endpoints if not link.effort or e.supports("reasoning")]):
        raise UnavailableError("it takes no effort setting")
    return endpoints


def _large_enough(link: Link, query: Query, endpoints: list[Endpoint]) -> tuple[list[Endpoint], int]:
    """The endpoints that hold the prompt and allow the longest reply, and that length."""
    prompt, wanted = query.likely_prompt_tokens, query.max_output_tokens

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
