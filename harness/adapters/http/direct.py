"""Adapters for a vendor's own API, or for any server that speaks like one, such as llama.cpp or vLLM."""

import re
from abc import abstractmethod
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from harness.adapters.documents import Document, objects_at, text_at
from harness.adapters.http import price_list
from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.errors import error_for
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats import (
    anthropic_messages,
    chat_completions,
    google_generate,
    openai_responses,
)
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, RequestLimits
from harness.adapters.http.formats.conversation_size import with_turns
from harness.adapters.http.formats.openai_responses import RESPONSES
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.formats.reading import BillingInfo
from harness.adapters.http.metered import MeteredAdapter, PricedRequest, SettledExchange
from harness.adapters.http.price_list import ListedModel
from harness.adapters.links import Link, Provider
from harness.adapters.messages import ModelReply, ModelRequest
from harness.adapters.model_names import same_model
from harness.adapters.protocol import ProbeResult
from harness.errors import BadRequestError, PromptTooLongError, UnavailableError
from harness.events.stream import warn
from harness.runtime.account import AttemptAccount
from harness.spend.prices import FREE, Rates
from harness.text import one_line

# Some prices change with the hour, and a request may be billed by when it ends.
_LONGEST_REQUEST = timedelta(hours=1)
# Some servers have no list of models, and some keys may call models but not list them.
_NO_MODEL_LIST_STATUSES = (403, 404, 405, 501)
_ABOUT_STREAMING = re.compile(r"\bstream(ing|_options)?\b|include_usage", re.IGNORECASE)

WrittenRequest = tuple[ApiFormat, str, Document]
"""A request's format, path and body."""


class DirectAdapter(MeteredAdapter):
    """An adapter whose prices come from the route table or the bundled price list."""

    _models_path: str
    """The page that lists the server's models."""

    @abstractmethod
    def _write_request(self, link: Link, request: ModelRequest) -> WrittenRequest:
        """Write one of our own requests, without its output limit or its turns."""

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        self.client.check_key()
        if image:
            raise UnavailableError("images are made only through OpenRouter")
        names = self._names_of(link.model)
        served = await self._served_models()
        if served and not any(same_model(name, other) for name in names for other in served):
            raise UnavailableError(f"the server has no such model; it has {one_line(', '.join(served))}")
        rates = self._rates(link.model, at=datetime.now(UTC), prompt_tokens=0, has_media=False)
        context = link.context_tokens or self._listed_context(link.model)
        listed = self._listed(link.model)
        return ProbeResult(rates, context, is_deprecated=bool(listed and listed.info.deprecated))

    async def price(
        self, api_format: ApiFormat, path: str, body: Document, capped: CappedRequest
    ) -> PricedRequest:
        prompt = capped.ceiling.prompt
        has_media = prompt.opaque or prompt.images > 0
        now = datetime.now(UTC)

        def rates(prompt_tokens: int, at: datetime = now) -> Rates:
            return self._rates(capped.model, at=at, prompt_tokens=prompt_tokens, has_media=has_media)

        context = self._listed_context(capped.model)
        most_tokens = capped.ceiling.input_tokens(context)
        dearest = Rates.dearest([rates(most_tokens), rates(most_tokens, at=now + _LONGEST_REQUEST)])
        return PricedRequest(
            request=ProviderRequest(path, as_json(body)),
            reader=api_format.reader,
            worst_case=dearest.worst_case(capped.ceiling, context),
            rates=rates,
            model_names=self._names_of(capped.model),
        )

    async def _prepare(self, link: Link, request: ModelRequest) -> PricedRequest:
        if request.mode == "web" or request.wants_image:
            raise UnavailableError("it cannot search the web or make images; OpenRouter can")
        self._check_context(link, request)
        api_format, path, body = self._write_request(link, request)
        if not api_format.paid_paths.fullmatch(path.rpartition("?")[0] or path):
            raise UnavailableError("that is not the name of a model")
        capped = api_format.cap_request(path, body, RequestLimits(request.max_output_tokens), self.provider)
        ceiling = with_turns(capped.ceiling, request, api_format.append_turns(body, request.turns))
        return await self.price(api_format, path, body, replace(capped, ceiling=ceiling))

    def _read_billing(self, priced: PricedRequest, exchange: Exchange) -> BillingInfo:
        billing = super()._read_billing(priced, exchange)
        # Proxies report 0 for a model that they cannot price, so a zero is not taken over our own price.
        return replace(billing, cost=None) if billing.cost == 0 else billing

    async def _served_models(self) -> list[str]:
        """Fetch the names of the server's models. The list is empty if the server does not tell."""
        exchange = await self.client.get(self._models_path)
        if exchange.refused and exchange.status not in _NO_MODEL_LIST_STATUSES:
            raise error_for(exchange)
        entries = objects_at(exchange.document, "data") or objects_at(exchange.document, "models")
        return [text_at(entry, "id") or text_at(entry, "name") for entry in entries]

    def _check_context(self, link: Link, request: ModelRequest) -> None:
        listed_context = self._listed_context(link.model)
        context = link.context_tokens or listed_context
        needed = request.likely_prompt_tokens + request.max_output_tokens
        if context and needed > context:
            raise PromptTooLongError(
                f"prompt and reply need about {needed:,} tokens; its context is {context:,}"
            )

    def _listed(self, model: str) -> ListedModel | None:
        """Return the model's entry in the price list, or None if the route table gives its price.

        Raises `UnavailableError` if neither has a price.
        """
        provider = self.provider
        if provider.declared_rates(model):
            return None
        if provider.priced_as and (listed := price_list.look_up(provider.priced_as, model)):
            return listed
        raise UnavailableError(
            f'{model} has no price: add [prices."{provider.name}:{model}"] to the route table'
        )

    def _listed_context(self, model: str) -> int | None:
        listed = self._listed(model)
        return listed.info.context_window if listed else None

    def _names_of(self, model: str) -> tuple[str, ...]:
        listed = self._listed(model)
        return (model, listed.info.id) if listed else (model,)

    def _rates(self, model: str, *, at: datetime, prompt_tokens: int, has_media: bool) -> Rates:
        if listed := self._listed(model):
            return listed.rates(at=at, prompt_tokens=prompt_tokens, has_media=has_media)
        return self.provider.prices.get(model, FREE)


class OpenAIAdapter(DirectAdapter):
    """The adapter for OpenAI's API, which several other vendors speak too."""

    api_formats = (chat_completions.CHAT, RESPONSES)
    free_paths = re.compile("/models")
    _models_path = "/models"

    def __init__(self, provider: Provider) -> None:
        super().__init__(provider)
        self._unstreamed_models: set[str] = set()

    async def _send_own(self, link: Link, request: ModelRequest, account: AttemptAccount) -> SettledExchange:
        """Ask for a stream, until the server shows that it cannot give one with its usage.

        Some servers reject `stream_options`, and some ignore it. A whole reply has its usage unasked.
        """
        if link.model in self._unstreamed_models:
            return await super()._send_own(link, request, account)
        settled = await super()._send_own(link, request, account)
        reply = settled.reply
        if isinstance(reply, BadRequestError) and _ABOUT_STREAMING.search(str(reply)):
            self._stop_streaming(link, str(reply))
            return await super()._send_own(link, request, account)
        has_usage = settled.billing.usage is not None or settled.billing.cost is not None
        if isinstance(reply, ModelReply) and not (has_usage or reply.refusal or settled.broke_off):
            self._stop_streaming(link, "its reply gave no usage")
        return settled

    def _stop_streaming(self, link: Link, cause: str) -> None:
        if link.model not in self._unstreamed_models:
            self._unstreamed_models.add(link.model)
            warn("asking for whole replies from now on", link=str(link), detail=cause)

    def _write_request(self, link: Link, request: ModelRequest) -> WrittenRequest:
        if self._uses_responses(link, request):
            body = openai_responses.write_request(link, request)
            written = (RESPONSES, openai_responses.PATH, body)
        else:
            body = chat_completions.write_request(link, request, json_mode=self.provider.json_mode)
            written = (chat_completions.CHAT, chat_completions.PATH, body)
            if link.effort:
                body["reasoning_effort"] = link.effort
        if link.model in self._unstreamed_models:
            del body["stream"]
        return written

    def _uses_responses(self, link: Link, request: ModelRequest) -> bool:
        """OpenAI's own Chat Completions refuses tools to a model that reasons."""
        return bool(request.tools) and self.provider.priced_as == "openai"


class AnthropicAdapter(DirectAdapter):
    """The adapter for Anthropic's API."""

    api_formats = (anthropic_messages.MESSAGES,)
    free_paths = re.compile("/v1/models")
    _models_path = "/v1/models?limit=1000"

    def __init__(self, provider: Provider) -> None:
        super().__init__(provider)
        self.waives_early_errors = provider.priced_as == "anthropic"  # other vendors speak this API too

    def credentials(self) -> dict[str, str]:
        return {"x-api-key": self.provider.key, "anthropic-version": "2023-06-01"}

    def _write_request(self, link: Link, request: ModelRequest) -> WrittenRequest:
        body = anthropic_messages.write_request(link, request)
        return anthropic_messages.MESSAGES, anthropic_messages.PATH, body


class GoogleAdapter(DirectAdapter):
    """The adapter for Google's Gemini API."""

    api_formats = (google_generate.GENERATE,)
    free_paths = re.compile("/v1(alpha|beta)?/models")
    _models_path = "/v1beta/models?pageSize=1000"

    def credentials(self) -> dict[str, str]:
        return {"x-goog-api-key": self.provider.key}

    def _write_request(self, link: Link, request: ModelRequest) -> WrittenRequest:
        body = google_generate.write_request(link, request)
        return google_generate.GENERATE, google_generate.path_for(link.model), body
