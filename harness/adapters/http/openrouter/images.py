"""OpenRouter's image API, for models that are priced by the image."""

from dataclasses import replace
from decimal import Decimal
from urllib.parse import quote

from pydantic import ValidationError

from harness.adapters.documents import Document, name_at, objects_at
from harness.adapters.http.client import ProviderClient, ProviderRequest
from harness.adapters.http.errors import error_for
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.formats.reading import BillingInfo, ReplyReader, ResponseModel, billed_cost
from harness.adapters.http.metered import PricedRequest
from harness.adapters.http.openrouter.endpoints import OWN_KEY_FEE
from harness.adapters.links import Link
from harness.adapters.messages import ModelReply
from harness.errors import TransientError, UnavailableError
from harness.spend.prices import FREE
from harness.text import one_line

# These charges are for images in the request, and we send none.
_INPUT_CHARGES = ("input_image", "input_reference")
_IMPLAUSIBLE_USD = 1000


class _ImageCharge(ResponseModel):
    billable: str | None = None
    unit: str | None = None
    cost_usd: Decimal | None = None


class _ImageEndpoint(ResponseModel):
    provider_tag: str | None = None
    pricing: list[_ImageCharge] = []

    @property
    def price_per_image(self) -> Decimal | None:
        """The price of the dearest size. None if a charge is by the token or pixel, which nothing limits."""
        costs = []
        for charge in self.pricing:
            if charge.billable in _INPUT_CHARGES:
                continue
            if charge.unit != "image" or charge.cost_usd is None:
                return None
            if not 0 <= charge.cost_usd < _IMPLAUSIBLE_USD:
                return None
            costs.append(charge.cost_usd)
        return max(costs, default=None)


class _GeneratedImage(ResponseModel):
    b64_json: str | None = None
    media_type: str | None = None


class _ImagesReply(ResponseModel):
    data: list[_GeneratedImage] | None = None


class _ImageReader(ReplyReader):
    def _read_billing(self, document: Document) -> BillingInfo:
        return BillingInfo(model=name_at(document, "model"), cost=billed_cost(document.get("usage")))

    def _read_whole(self, document: Document) -> ModelReply:
        images = _ImagesReply.model_validate(document).data
        if not images or not images[0].b64_json:
            raise TransientError("the reply holds no image")
        media_type = one_line(images[0].media_type or "") or "application/octet-stream"
        return ModelReply(images[0].b64_json, media_type=media_type)


async def prepare_image_request(client: ProviderClient, link: Link, prompt: str) -> PricedRequest:
    """Write and price a request for one image, held to the endpoints that have a fixed price."""
    exchange = await client.get(f"/images/models/{quote(link.model, safe='/:')}/endpoints")
    if exchange.refused:
        raise error_for(exchange)
    endpoints = objects_at(exchange.document, "endpoints")
    prices = _prices_by_tag(endpoints, link)
    # An endpoint with no tag cannot be named, so the request could go to one with no fixed price.
    has_untagged = None in prices
    if not prices or (has_untagged and len(endpoints) > 1):
        raise UnavailableError("it has no fixed price for an image")

    body: Document = {"model": link.model, "prompt": prompt, "n": 1}
    if not has_untagged:
        body["provider"] = {"only": list(prices), "allow_fallbacks": False}
    rates = replace(FREE, request=max(prices.values()))
    return PricedRequest(
        request=ProviderRequest("/images", as_json(body)),
        reader=_ImageReader(),
        worst_case=rates.request * OWN_KEY_FEE,
        rates=lambda _: rates,
        model_names=(link.model,),
    )


def _prices_by_tag(raw_endpoints: list[Document], link: Link) -> dict[str | None, Decimal]:
    """Return the price of each endpoint that the link's pin allows and that has a fixed price."""
    prices: dict[str | None, Decimal] = {}
    for raw_endpoint in raw_endpoints:
        try:
            endpoint = _ImageEndpoint.model_validate(raw_endpoint)
        except ValidationError:
            continue  # a price that cannot be read is not a fixed one
        tag = one_line(endpoint.provider_tag or "") or None
        price = endpoint.price_per_image
        if price is not None and (not link.pin or tag in link.pin):
            prices[tag] = price
    return prices
