"""The OpenRouter adapter, which prices each request for the endpoints that may serve it."""

import math
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from urllib.parse import urlencode

from harness.adapters.documents import Document, count_at, dig, objects_at, text_at
from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.errors import error_for
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats import capping, chat_completions
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, RequestLimits
from harness.adapters.http.formats.chat_completions import CHAT
from harness.adapters.http.formats.conversation_size import with_turns
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.formats.reading import billed_cost
from harness.adapters.http.formats.turns import CACHE_MARK
from harness.adapters.http.metered import MeteredAdapter, PricedRequest, SettledExchange
from harness.adapters.http.openrouter import caching, selection
from harness.adapters.http.openrouter.catalogue import Catalogue
from harness.adapters.http.openrouter.endpoints import OWN_KEY_FEE, CatalogueModel, Endpoint
from harness.adapters.http.openrouter.images import prepare_image_request
from harness.adapters.http.openrouter.limit_fields import LimitChoice, LimitFields
from harness.adapters.http.openrouter.upstreams import Upstreams
from harness.adapters.http.progress import Relay
from harness.adapters.links import Link, Provider
from harness.adapters.messages import ModelReply, ModelRequest
from harness.adapters.protocol import ProbeResult
from harness.errors import LinkError, OutOfCreditError, TransientError, UnavailableError
from harness.runtime.account import AttemptAccount
from harness.spend.money import MAX_USD, cap_nanos
from harness.spend.prices import PER_MILLION, Rates, TokenCeiling

# An account can switch these on for every call. They add fees, cut the prompt or rewrite the reply.
_PLUGINS_OFF = {name: {"enabled": False} for name in ("web", "context-compression", "response-healing")}
# One search with a listed fee. A vendor's own engine may search any number of times.
# The plugin is deprecated, but its successor runs the model again after a search, under no stated limit.
_ONE_SEARCH = {"engine": "exa", "max_results": 5}
_SEARCH_FEE = Decimal("0.007")
_PDF_WITHOUT_FEES = {"pdf": {"engine": "native"}}
# A max_price that equals the listed price has been seen to leave no endpoint.
_PRICE_HEADROOM = Decimal("1.02")
_UNSERVED_STATUSES = (404, 429, 502, 503)
_NO_ENDPOINTS = re.compile(r"(?i)no (endpoints|allowed providers)")
_NO_ENDPOINT_CODES = ("no_endpoints", "model_unavailable_upstream")


@dataclass(frozen=True, kw_only=True)
class _RoutedRequest(PricedRequest):
    """A chat request, with what was known of the model's endpoints when it was priced."""

    model: CatalogueModel
    limit: LimitChoice


class OpenRouter(MeteredAdapter):
    """The adapter for OpenRouter. Prices come from its live catalogue, unless the route table gives one."""

    api_formats = (CHAT,)
    sends_keep_alives = True
    waives_early_errors = True
    free_paths = re.compile(r"/generation|/models(/[\w-]+/\w[\w.:-]*/endpoints)?")

    def __init__(self, provider: Provider) -> None:
        super().__init__(provider)
        self._catalogue = Catalogue(self.client)
        self._limit_fields = LimitFields(provider.output_limit_field)
        self._upstreams = Upstreams()
        self._usable_links: set[Link] = set()
        self._answering_models: set[str] = set()

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        credit = await self._check_key_limit()
        if image:
            priced = await prepare_image_request(self.client, link, prompt="")
            return ProbeResult(priced.rates(0), credit=credit)
        model, endpoints = await self._find_endpoints(link)
        rates = self._dearest_rates(link.model, endpoints, prompt_tokens=0, has_media=False)
        context = link.context_tokens or selection.largest_context(endpoints)
        return ProbeResult(rates, context, credit=credit, retires_on=model.retires_on)

    async def takes_tools(self, link: Link) -> bool:
        """Whether the catalogue lists tools for an endpoint that the link can use."""
        if not self.provider.tools:
            return False
        self.client.check_key()
        _, endpoints = await self._find_endpoints(link)
        return any(endpoint.takes_tools for endpoint in endpoints)

    async def complete(self, link: Link, request: ModelRequest, account: AttemptAccount) -> ModelReply:
        try:
            reply = await super().complete(link, request, account)
        except LinkError as error:
            if error.may_pass:
                self._upstreams.note_failure(link.model, request)
            raise
        if reply.turn:
            self._upstreams.note_answer(link.model, reply.turn.upstream)
        return reply

    async def price(
        self, api_format: ApiFormat, path: str, body: Document, capped: CappedRequest
    ) -> PricedRequest:
        capping.refuse_fields(body, "models", "route", "preset")
        if any(plugin.get("enabled") is not False for plugin in objects_at(body, "plugins")):
            raise capping.unbounded_error("a plugin")
        model, endpoints = await self._find_endpoints(Link(self.provider.name, capped.model))
        # The client's own routing stands, so any endpoint may serve it, whichever name that endpoint lists.
        field = self.provider.output_limit_field
        if all(map(_needs_new_limit_field, endpoints)):
            field = "max_completion_tokens"
        return self._price_for_endpoints(body, capped.ceiling, model, LimitChoice(field, endpoints))

    async def send_metered(
        self,
        priced: PricedRequest,
        exchange: Exchange,
        account: AttemptAccount,
        *,
        seconds: float,
        stall_seconds: float | None = math.inf,
        relay: Relay | None = None,
    ) -> SettledExchange:
        settled = await super().send_metered(
            priced, exchange, account, seconds=seconds, stall_seconds=stall_seconds, relay=relay
        )
        if not isinstance(priced, _RoutedRequest):
            return settled
        name = priced.model_names[0]
        error = settled.reply
        if not isinstance(error, LinkError):
            self._answering_models.add(name)
            return settled
        if exchange.status in _UNSERVED_STATUSES:
            self._limit_fields.avoid(name, priced.limit.field)
        if exchange.status == 404 and await self._may_pass(priced, exchange) and not error.may_pass:
            return replace(settled, reply=TransientError(str(error), exchange.retry_after))
        return settled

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
        if request.tools:
            endpoints = selection.with_tools(endpoints)
        endpoints, output_limit = selection.large_enough(link, request, endpoints)
        structured = [endpoint for endpoint in endpoints if endpoint.supports("structured_outputs")]
        enforce_schema = bool(request.schema and structured)
        if enforce_schema:
            endpoints = structured
        endpoints = selection.without_upstreams(endpoints, request.ignored_upstreams)
        held = self._upstreams.hold(link, request, endpoints)
        limit = self._limit_fields.choose(link, held or endpoints)

        marks_turns = bool(request.tools) and "anthropic" in link.vendors  # the others cache turns unasked
        body = chat_completions.write_request(
            link,
            request.with_cacheable_brief() if marks_turns else request,
            json_mode="json_schema" if enforce_schema else None,
            mark_cache=caching.needs_marks(link, limit.endpoints),
        )
        body["provider"] = selection.routing_field(link, model, limit.endpoints, request.ignored_upstreams)
        if marks_turns:
            body |= CACHE_MARK  # at the top, it stands for a mark on the newest block
        if session_id := caching.session_id(request):
            body["session_id"] = session_id
        if link.effort:
            body["reasoning"] = {"effort": link.effort}
        ceiling = CHAT.cap_request(
            chat_completions.PATH, body, RequestLimits(output_limit), self.provider
        ).ceiling
        turns = CHAT.append_turns(body, request.turns)
        ceiling = with_turns(ceiling, request, turns, is_same_host=held is not None)
        if request.mode == "web":
            ceiling = replace(ceiling, searches=1)
        return self._price_for_endpoints(body, ceiling, model, limit)

    async def _may_pass(self, priced: _RoutedRequest, not_found: Exchange) -> bool:
        """Fetch the catalogue again after a 404, and say whether another try could be served."""
        name = priced.model_names[0]
        self._catalogue.expire()
        try:
            model = await self._catalogue.find(name)
        except LinkError as error:
            return error.may_pass
        if model is None:
            return False
        if model.endpoints != priced.model.endpoints or priced.limit.has_alternative:
            return True
        return name in self._answering_models and _says_no_endpoints(not_found)

    async def _check_key_limit(self) -> int | None:
        """Return what is left of the key's own spending limit, if it has one. Raises if that is nothing.

        The account's balance is not asked for, since only a management key is told the true one.
        """
        exchange = await self.client.get("/key")
        if exchange.refused and exchange.status != 404:
            raise error_for(exchange)
        remaining = dig(exchange.document, "data", "limit_remaining")
        if type(remaining) not in (int, Decimal):
            return None
        if remaining <= 0:
            raise OutOfCreditError("the key's own spending limit is used up")
        return cap_nanos(Decimal(min(remaining, MAX_USD)))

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
        try:
            endpoints = selection.usable_endpoints(link, model, table_has_price=table_has_price)
        except UnavailableError as error:
            if link not in self._usable_links or link.model not in self._answering_models:
                raise
            self._catalogue.expire()  # it is still listed, so its endpoints may come back
            raise TransientError(str(error)) from None
        self._usable_links.add(link)
        return model, endpoints

    def _price_for_endpoints(
        self, body: Document, ceiling: TokenCeiling, model: CatalogueModel, limit: LimitChoice
    ) -> PricedRequest:
        """Price a request at its dearest endpoint, and set the fields that keep OpenRouter to that price."""
        endpoints = limit.endpoints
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

        body[limit.field] = body.pop(self.provider.output_limit_field)
        highest_rates = rates(ceiling.input_tokens(context))
        body["plugins"] = _plugins_field(ceiling)
        capping.ensure_object(body, "provider")["max_price"] = _max_price_field(highest_rates)
        return _RoutedRequest(
            request=ProviderRequest(chat_completions.PATH, as_json(body)),
            reader=CHAT.reader,
            worst_case=highest_rates.worst_case(ceiling, context) * _PRICE_HEADROOM * OWN_KEY_FEE,
            rates=rates_with_search_fee,
            model_names=(body["model"], model.canonical_name),
            model=model,
            limit=limit,
        )

    def _dearest_rates(
        self, model: str, endpoints: list[Endpoint], *, prompt_tokens: int, has_media: bool
    ) -> Rates:
        """Return the route table's price if it has one, or else the dearest rates of the endpoints."""
        if declared := self.provider.declared_rates(model):
            return declared
        return Rates.dearest(endpoint.pricing.rates(prompt_tokens, has_media) for endpoint in endpoints)


def _says_no_endpoints(exchange: Exchange) -> bool:
    """Whether a 404 says that nothing serves the model just now, and not that it has been withdrawn."""
    error = exchange.document.get("error")
    if code := text_at(error, "availability", "code"):
        return code in _NO_ENDPOINT_CODES
    return bool(_NO_ENDPOINTS.search(text_at(error, "message")))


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
    return {name: f"{(usd * _PRICE_HEADROOM).normalize():f}" for name, usd in prices.items()}
