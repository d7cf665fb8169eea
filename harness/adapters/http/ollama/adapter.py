"""Adapters for a server that is at no vendor's address, and so may be Ollama.

On OpenAI's and Anthropic's routes, Ollama cuts a prompt to fit its context, and answers as if it had read it
all. So our requests go by its own route, and other programs' prompts are measured there before they are sent.
"""

import asyncio
from dataclasses import replace

from harness.adapters.documents import Document
from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.direct import AnthropicAdapter, DirectAdapter, OpenAIAdapter
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats.base import ApiFormat, RequestLimits
from harness.adapters.http.formats.ollama_chat.conversion import convert_prompt
from harness.adapters.http.formats.ollama_chat.reply import OLLAMA_READER
from harness.adapters.http.formats.ollama_chat.request import write_request
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.metered import PricedRequest, SettledExchange
from harness.adapters.http.ollama.context_room import TrialSender, room_for_reply
from harness.adapters.http.ollama.server_info import OllamaVersion, ServerInfo
from harness.adapters.links import Link, Provider
from harness.adapters.messages import ModelReply, ModelRequest
from harness.errors import TransientError, UnavailableError
from harness.events.stream import warn
from harness.ledger.accounts import Usage
from harness.runtime.account import AttemptAccount
from harness.spend.prices import Extras

_DETECTION_SECONDS = 5
_NO_ROUTE_STATUSES = (404, 405)


class _OllamaAwareAdapter(DirectAdapter):
    """A direct adapter that finds out, before its first request, whether its server is Ollama."""

    def __init__(self, provider: Provider) -> None:
        super().__init__(provider)
        self._server = ServerInfo(self.client, provider.base_url)
        self._detection_done = False
        self._detection_lock = asyncio.Lock()
        self._ollama_version: OllamaVersion | None = None

    async def complete(self, link: Link, request: ModelRequest, account: AttemptAccount) -> ModelReply:
        self.client.check_key()
        if not self._detection_done:
            priced = await self._prepare(link, request)
            try:
                await self._detect_ollama(request.timeout_seconds)
            except TransientError:
                await self._record_unsent(priced, account)
                raise
        version = self._ollama_version
        if version and not version.can_refuse:
            priced = await self._prepare(link, request)
            room = await room_for_reply(
                write_request(link, request),
                wanted_tokens=request.max_output_tokens,
                version=version,
                server=self._server,
                send_trial=self._trial_sender(priced, account, request.timeout_seconds),
            )
            request = replace(request, max_output_tokens=room)
        return await super().complete(link, request, account)

    async def fit_to_context(
        self,
        priced: PricedRequest,
        *,
        api_format: ApiFormat,
        body: Document,
        output_tokens: int,
        account: AttemptAccount,
        seconds: float,
    ) -> PricedRequest:
        """If the server is Ollama, refuse a prompt that does not fit, and hold the reply to the room left."""
        version = await self._detect_ollama(seconds)
        if not version:
            return priced
        room = await room_for_reply(
            convert_prompt(api_format, body),
            wanted_tokens=output_tokens,
            version=version,
            server=self._server,
            send_trial=self._trial_sender(priced, account, seconds),
        )
        provider = replace(self.provider, output_limit_field="max_tokens")  # Ollama ignores the other name
        limits = RequestLimits(room, may_search=True)  # a search has been allowed or refused already
        api_format.cap_request(priced.request.path, body, limits, provider)
        request = replace(priced.request, body=as_json(body))
        return replace(priced, request=request, fitted_output_limit=room)

    async def _prepare(self, link: Link, request: ModelRequest) -> PricedRequest:
        priced = await super()._prepare(link, request)
        if self._ollama_version:
            return self._on_ollamas_route(priced, write_request(link, request))
        return priced

    async def _detect_ollama(self, seconds: float) -> OllamaVersion | None:
        """Return Ollama's version, or None for another server. The server is asked until it has told once."""
        async with self._detection_lock:
            if not self._detection_done:
                seconds = min(seconds, _DETECTION_SECONDS)
                self._ollama_version = await self._server.detect_ollama(self._models_path, seconds)
                self._detection_done = True
        return self._ollama_version

    def _trial_sender(self, priced: PricedRequest, account: AttemptAccount, seconds: float) -> TrialSender:
        """Make the function that sends trials. Each is reserved as the real request is, plus its padding."""
        trial_account = replace(account, step=None)  # a trial's reply must not be kept as the step's

        async def send_trial(body: Document, padding_bytes: int) -> Exchange:
            padding_cost = priced.rates(padding_bytes).cost(Usage(padding_bytes, 0), Extras())
            trial = replace(self._on_ollamas_route(priced, body), worst_case=priced.worst_case + padding_cost)
            exchange = Exchange()
            await self.send_metered(trial, exchange, trial_account, seconds=seconds)
            return exchange

        return send_trial

    def _on_ollamas_route(self, priced: PricedRequest, body: Document) -> PricedRequest:
        """Return a request with the same price that posts `body` to Ollama's own chat route."""
        request = ProviderRequest(f"{self._server.root}api/chat", as_json(body))
        return replace(priced, reader=OLLAMA_READER, request=request)


class OpenAICompatibleAdapter(_OllamaAwareAdapter, OpenAIAdapter):
    """The adapter for any server that speaks OpenAI's API."""

    def __init__(self, provider: Provider) -> None:
        super().__init__(provider)
        self._chat_only_models: set[str] = set()

    async def _send_own(self, link: Link, request: ModelRequest, account: AttemptAccount) -> SettledExchange:
        """Fall back to Chat Completions at a proxy that stands for OpenAI, and has no Responses route."""
        is_first_try = self._uses_responses(link, request) and not (request.turns or self._ollama_version)
        settled = await super()._send_own(link, request, account)
        error = settled.reply
        if is_first_try and isinstance(error, UnavailableError) and error.http_status in _NO_ROUTE_STATUSES:
            self._chat_only_models.add(link.model)
            warn("using Chat Completions for tools from now on", link=str(link), detail=str(error))
            return await super()._send_own(link, request, account)
        return settled

    def _uses_responses(self, link: Link, request: ModelRequest) -> bool:
        if request.turns:  # it goes on in the format in which it began, after a resume too
            return "type" in request.turns[0].reply.native[0]
        return super()._uses_responses(link, request) and link.model not in self._chat_only_models


class AnthropicCompatibleAdapter(_OllamaAwareAdapter, AnthropicAdapter):
    """The adapter for any server that speaks Anthropic's API."""
