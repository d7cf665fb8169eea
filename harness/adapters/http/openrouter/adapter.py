"""The OpenRouter adapter, which prices each request for the endpoints that may serve it."""

import re
from dataclasses import replace
from decimal import Decimal
from urllib.parse import urlencode

from harness.adapters.documents import Document, count_at, dig, objects_at
from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.errors import error_for
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats import capping, chat_completions
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, RequestLimits
from harness.adapters.http.formats.chat_completions import CHAT
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.formats.reading import BillingInfo, billed_cost
from harness.adapters.http.metered import MeteredAdapter, PricedRequest
from harness.adapters.http.openrouter import selection
from harness.adapters.http.openrouter.catalogue import Catalogue
from harness.adapters.http.openrouter.endpoints import OWN_KEY_FEE, CatalogueModel, Endpoint
from harness.adapters.http.openrouter.images import prepare_image_request
from harness.adapters.links import Link, Provider
from harness.adapters.messages import ModelRequest
from harness.adapters.protocol import ProbeResult
from harness.errors import AccountError, UnavailableError
from harness.spend.prices import PER_MILLION, Rates, TokenCeiling

# An account can switch these on for every call. They add fees, cut the prompt or rewrite the reply.
_PLUGINS_OFF = {name: {"enabled": False} for name in ("web", "context-compression", "response-healing")}
# One search with a listed fee. A vendor's own engine may search any number of times.
_ONE_SEARCH = {"engine": "exa", "max_results": 5}
_SEARCH_FEE = Decimal("0.007")
_PDF_WITHOUT_FEES = {"pdf": {"engine": "native"}}


class OpenRouter(MeteredAdapter):
    """The adapter for OpenRouter. Prices come from its live catalogue, unless the route table gives one."""

    api_formats = (CHAT,)
    sends_keep_alives = True
    waives_early_errors = True
    free_paths = re.compile(r"/generation|/models(/[\w-]+/\w[\w.:-]*/endpoints)?")

    def __init__(self, provider: Provider) -> None:
        super().__init__(provider)
        self._catalogue = Catalogue(self.client)

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        await self._check_key_limit()
        if image:
            priced = await prepare_image_request(self.client, link, prompt="")
            return ProbeResult(priced.rates(0))
        _, endpoints = await self._find_endpoints(link)
        rates = self._dearest_rates(link.model, endpoints, prompt_tokens=0, has_media=False)
        return ProbeResult(rates, link.context_tokens or selection.largest_context(endpoints))

    async def price(
        self, api_format: ApiFormat, path: str, body: Document, capped: CappedRequest
    ) -> PricedRequest:
        capping.refuse_fields(body, "models", "route", "preset")
        if any(plugin.get("enabled") is not False for plugin in objects_at(body, "plugins")):
            raise capping.unbounded_error("a plugin")
        model, endpoints = await self._find_endpoints(Link(self.provider.name, capped.model))
        return self._price_for_endpoints(body, capped.ceiling, model, endpoints)

    async def look_up_cost(self, generation_id: str) -> tuple[Decimal, tuple[int | None, int | None]]:
        """Ask what a past request was billed. Returns the USD, and the input and output tokens."""
        exchange = await self.client.get(f"/generation?{urlencode({'id': generation_id})}")
        if exchange.status == 404:
            raise UnavailableError("OpenRouter has no record of it yet, which does not mean that it was free")
        if exchange.refused:
            raise error_for(exchange)
        record = exchange.document.get("data")
        usage = {"cost": dig(record, "total_cost"), "is_byok": dig(record, "is_byok"), "cost_details": record}
        cost = billed_cost(usage)
        if cost is None or dig(record, "id") not in (None, generation_id):
            raise UnavailableError("OpenRouter's record of it gives no cost")
        return cost, (count_at(record, "native_tokens_prompt"), count_at(record, "native_tokens_completion"))

    async def _prepare(self, link: Link, request: ModelRequest) -> PricedRequest:
        if request.wants_image:
            if request.attachments:
                raise UnavailableError("an image is made from words alone")
            return await prepare_image_request(self.client, link, request.text)

        model, endpoints = await self._find_endpoints(link)
        endpoints, output_limit = selection.large_enough(link, request, endpoints)
        structured = [endpoint for endpoint in endpoints if endpoint.supports("structured_outputs")]
        enforce_schema = bool(request.schema and structured)
        if enforce_schema:
            endpoints = structured

        body = chat_completions.write_request(
            link,
            request,
            json_mode="json_schema" if enforce_schema else None,
            mark_cache="anthropic" in link.vendors,
        )
        body["provider"] = selection.routing_field(link, model, endpoints)
        if link.effort:
            body["reasoning"] = {"effort": link.effort}
        ceiling = CHAT.cap_request(
            chat_completions.PATH, body, RequestLimits(output_limit), self.provider
        ).ceiling
        if request.mode == "web":
            ceiling = replace(ceiling, searches=1)
        return self._price_for_endpoints(body, ceiling, model, endpoints)

    def _read_billing(self, priced: PricedRequest, exchange: Exchange) -> BillingInfo:
        if exchange.status == 404:  # prices may have risen past our max_price
            self._catalogue.expire()
        return super()._read_billing(priced, exchange)

    async def _check_key_limit(self) -> None:
        """Raise if OpenRouter refuses the key, or if the key's own spending limit is used up."""
        exchange = await self.client.get("/key")
        if exchange.refused and exchange.status != 404:
            raise error_for(exchange)
        remaining = dig(exchange.document, "data", "limit_remaining")
        if isinstance(remaining, int | Decimal) and remaining <= 0:
            raise AccountError("the key's own spending limit is used up")

    async def _find_endpoints(self, link: Link) -> tuple[CatalogueModel, list[Endpoint]]:
        """Return the link's model, and those of its endpoints that the link can use."""
        if ":online" in link.model:
            raise UnavailableError("web search has fees that no request can bound; drop :online")
        table_has_price = self.provider.declared_rates(link.model) is not None
        model = await self._catalogue.find(link.model)
        if model is None:
            if not table_has_price:
                raise UnavailableError("it is not in OpenRouter's catalogue, so it has no price")
            model = CatalogueModel(canonical_name=link.model, endpoints=[Endpoint()])
        return model, selection.usable_endpoints(link, model, table_has_price=table_has_price)

    def _price_for_endpoints(
        self, body: Document, ceiling: TokenCeiling, model: CatalogueModel, endpoints: list[Endpoint]
    ) -> PricedRequest:
        """Price a request at its dearest endpoint, and set the fields that keep OpenRouter to that price."""
        context = selection.largest_context(endpoints)

        def rates(prompt_tokens: int) -> Rates:
            dearest = self._dearest_rates(
                body["model"], endpoints, prompt_tokens=prompt_tokens, has_media=ceiling.prompt.opaque
            )
            return replace(dearest, search=_SEARCH_FEE)

        def rates_with_search_fee(prompt_tokens: int) -> Rates:
            """The rates to settle at. A reply does not count its search, so that fee joins the request's."""
            plain = rates(prompt_tokens)
            return replace(plain, request=plain.request + ceiling.searches * _SEARCH_FEE)

        if all(map(_needs_new_limit_field, endpoints)):
            body["max_completion_tokens"] = body.pop(self.provider.output_limit_field)
        highest_rates = rates(ceiling.input_tokens(context))
        body["plugins"] = _plugins_field(ceiling)
        capping.ensure_object(body, "provider")["max_price"] = _max_price_field(highest_rates)
        return PricedRequest(
            request=ProviderRequest(chat_completions.PATH, as_json(body)),
            reader=CHAT.reader,
            worst_case=highest_rates.worst_case(ceiling, context) * OWN_KEY_FEE,
            rates=rates_with_search_fee,
            model_names=(body["model"], model.canonical_name),
        )

    def _dearest_rates(
        self, model: str, endpoints: list[Endpoint], *, prompt_tokens: int, has_media: bool
    ) -> Rates:
        """Return the route table's price if it has one, or else the dearest rates of the endpoints."""
        if declared := self.provider.declared_rates(model):
            return declared
        return Rates.dearest(endpoint.pricing.rates(prompt_tokens, has_media) for endpoint in endpoints)


def _needs_new_limit_field(endpoint: Endpoint) -> bool:
    return endpoint.supports("max_completion_tokens") and not endpoint.supports("max_tokens")


def _plugins_field(ceiling: TokenCeiling) -> list[Document]:
    plugins: dict[str, Document] = dict(_PLUGINS_OFF)
    if ceiling.searches:
        plugins["web"] = _ONE_SEARCH
    if ceiling.prompt.opaque:
        plugins["file-parser"] = _PDF_WITHOUT_FEES
    return [{"id": name, **settings} for name, settings in plugins.items()]


def _max_price_field(rates: Rates) -> dict[str, str]:
    prices = {
        "prompt": rates.input * PER_MILLION,
        "completion": rates.output * PER_MILLION,
        "request": rates.request,
    }
    return {name: f"{usd.normalize():f}" for name, usd in prices.items()}
