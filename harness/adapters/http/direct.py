"""A vendor's own API, or any server that speaks like one: llama.cpp, vLLM and the like."""

import re
from abc import abstractmethod
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from harness.adapters.http import price_list
from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.errors import refusal
from harness.adapters.http.exchange import Document, Exchange, objects_at, text_at
from harness.adapters.http.formats import anthropic_messages, chat_completions, google_generate
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, ParsedReply, RequestLimits
from harness.adapters.http.formats.openai_responses import RESPONSES
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.metered import MeteredAdapter, PricedRequest
from harness.adapters.links import Link
from harness.adapters.messages import ModelRequest
from harness.adapters.model_names import same_model
from harness.adapters.protocol import ProbeResult
from harness.errors import PromptTooLongError, UnavailableError
from harness.spend.prices import FREE, Rates
from harness.text import one_line

# Some prices change with the hour, and a request may be billed by when it ends.
_LONGEST_REQUEST = timedelta(hours=1)


class Direct(MeteredAdapter):
    _listing: str

    @abstractmethod
    def _request(self, link: Link, query: ModelRequest) -> tuple[str, Document]:
        """Its path and body, in the first of `wires`."""

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        self.transport.check_key()
        if image:
            raise UnavailableError("images are made only through OpenRouter")
        listed = self._listed(link.model)
        exchange = await self.transport.get(self._listing)
        # Some servers have no listing, and some keys may call models but not list them.
        if exchange.refused and exchange.status not in (403, 404, 405, 501):
            raise refusal(exchange)
        entries = objects_at(exchange.document, "data") or objects_at(exchange.document, "models")
        served = [text_at(entry, "id") or text_at(entry, "name") for entry in entries]
        if served and not any(
            same_model(known, name) for known in _names(link.model, listed) for name in served
        ):
            raise UnavailableError(f"the server has no such model; it has {one_line(', '.join(served))}")
        context = link.context_tokens or (listed.info.context_window if listed else None)
        return ProbeResult(self._rates(link.model, datetime.now(UTC), 0, media=False), context)

    async def price(
        self, api_format: ApiFormat, path: str, body: Document, bounded: CappedRequest
    ) -> PricedRequest:
        model = bounded.model
        demand = bounded.demand
        now = datetime.now(UTC)
        listed = self._listed(model)
        media = demand.prompt.opaque or demand.prompt.images > 0
        context = listed.info.context_window if listed else None
        most = demand.input_tokens(context)
        ceiling = Rates.dearest(self._rates(model, at, most, media) for at in (now, now + _LONGEST_REQUEST))
        return PricedRequest(
            api_format,
            ProviderRequest(path, as_json(body)),
            ceiling.worst_case(demand, context),
            lambda tokens: self._rates(model, now, tokens, media),
            _names(model, listed),
        )

    async def _offer(self, link: Link, query: ModelRequest) -> PricedRequest:
        if query.mode == "web" or query.wants_image:
            raise UnavailableError("it cannot search the web or make images; OpenRouter can")
        listed = self._listed(link.model)
        needed = query.likely_prompt_tokens + query.max_output_tokens
        context = link.context_tokens or (listed.info.context_window if listed else None)
        if context and needed > context:
            raise PromptTooLongError(
                f"prompt and reply need about {needed:,} tokens; its context is {context:,}"
            )
        api_format = self.wires[0]
        (path, body) = self._request(link, query)
        if not api_format.paid.fullmatch(path):
            raise UnavailableError("that is not the name of a model")
        bounded = api_format.bound(path, body, RequestLimits(query.max_output_tokens), self.provider)
        return await self.price(api_format, path, body, bounded)

    def _receipt(self, offer: PricedRequest, exchange: Exchange) -> ParsedReply:
        # Proxies report 0 for a model that they cannot price, so a zero is not taken over our own price.
        receipt = offer.reader.receipt(exchange)
        return receipt if receipt.cost else replace(receipt, cost=None)

    def _listed(self, model: str) -> price_list.Listed | None:
        """None where the table gives the price."""
        provider = self.provider
        if provider.declared_rates(model):
            return None
        if provider.priced_as and (listed := price_list.look_up(provider.priced_as, model)):
            return listed
        raise UnavailableError(
            f'{model} has no price: add [prices."{provider.name}:{model}"] to the route table'
        )

    def _rates(self, model: str, at: datetime, prompt_tokens: int, media: bool) -> Rates:
        listed = self._listed(model)
        return listed.rates(at, prompt_tokens, media) if listed else self.provider.prices.get(model, FREE)


def _names(model: str, listed: price_list.Listed | None) -> tuple[str, ...]:
    return (model, listed.info.id) if listed else (model,)


class OpenAI(Direct):
    wires = (chat_completions.CHAT, RESPONSES)
    lookups = re.compile("/models")
    _listing = "/models"

    def _request(self, link: Link, query: ModelRequest) -> tuple[str, Document]:
        effort = {"reasoning_effort": link.effort} if link.effort else {}
        return chat_completions.PATH, chat_completions.request(link, query, self.provider.json_mode) | effort


class Anthropic(Direct):
    wires = (anthropic_messages.MESSAGES,)
    lookups = re.compile("/v1/models")
    _listing = "/v1/models?limit=1000"

    def credentials(self) -> dict[str, str]:
        return {"x-api-key": self.provider.key, "anthropic-version": "2023-06-01"}

    def _request(self, link: Link, query: ModelRequest) -> tuple[str, Document]:
        return anthropic_messages.PATH, anthropic_messages.request(link, query)


class Google(Direct):
    wires = (google_generate.GENERATE,)
    lookups = re.compile("/v1(alpha|beta)?/models")
    _listing = "/v1beta/models?pageSize=1000"

    def credentials(self) -> dict[str, str]:
        return {"x-goog-api-key": self.provider.key}

    def _request(self, link: Link, query: ModelRequest) -> tuple[str, Document]:
        return google_generate.path_for(link.model), google_generate.request(link, query)
