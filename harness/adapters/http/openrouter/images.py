"""OpenRouter's image API, for models that are priced by the image."""

from dataclasses import replace
from decimal import Decimal
from urllib.parse import quote

from harness.adapters.http.client import ProviderClient, ProviderRequest
from harness.adapters.http.errors import refusal
from harness.adapters.http.exchange import Document, dig, name_at, objects_at, text_at
from harness.adapters.http.formats.base import ParsedReply, ReplyReader
from harness.adapters.http.formats.chat_completions import billed
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.metered import PricedRequest
from harness.adapters.http.openrouter.catalogue import OWN_KEY_FEE
from harness.adapters.links import Link
from harness.adapters.messages import ModelReply
from harness.errors import TransientError, UnavailableError
from harness.spend.prices import FREE

_FOR_PICTURES_SENT = ("input_image", "input_reference")


class _Images(ReplyReader):
    def _receipt(self, document: Document) -> ParsedReply:
        return ParsedReply(model=name_at(document, "model"), cost=billed(document.get("usage")))

    def _reply(self, document: Document) -> ModelReply:
        image = dig(document, "data", 0)
        if not (encoded := text_at(image, "b64_json")):
            raise TransientError("the reply holds no image")
        return ModelReply(encoded, media_type=name_at(image, "media_type") or "application/octet-stream")


async def offer(transport: ProviderClient, link: Link, prompt: str) -> PricedRequest:
    exchange = await transport.get(f"/images/models/{quote(link.model, safe='/:')}/endpoints")
    if exchange.refused:
        raise refusal(exchange)
    endpoints = objects_at(exchange.document, "endpoints")
    prices = {name_at(e, "provider_tag"): price for e in endpoints if (price := _per_image(e)) is not None}
    prices = {tag: price for tag, price in prices.items() if not link.pin or tag in link.pin}
    if not prices or (None in prices and len(endpoints) > 1):
        raise UnavailableError("it has no fixed price for an image")
    body: Document = {"model": link.model, "prompt": prompt, "n": 1}
    if None not in prices:
        body["provider"] = {"only": list(prices), "allow_fallbacks": False}
    rates = replace(FREE, request=max(prices.values()))
    request = ProviderRequest("/images", as_json(body))
    return PricedRequest(_Images(), request, rates.request * OWN_KEY_FEE, lambda _: rates, (link.model,))


def _per_image(endpoint: Document) -> Decimal | None:
    """The dearest size. None if any part is priced by the token or the pixel, which no request limits."""
    lines = [
        line for line in objects_at(endpoint, "pricing") if line.get("billable") not in _FOR_PICTURES_SENT
    ]
    if not lines or any(line.get("unit") != "image" for line in lines):
        return None
    costs = [line.get("cost_usd") for line in lines]
    known = [Decimal(cost) for cost in costs if isinstance(cost, int | Decimal) and 0 <= cost < 1000]
    return max(known) if len(known) == len(costs) else None
