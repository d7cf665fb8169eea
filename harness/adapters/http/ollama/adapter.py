"""A server that is at no vendor's address, and so may be Ollama.

On OpenAI's and Anthropic's routes, Ollama cuts a prompt to fit its context, and answers as if it had read it
all. So our requests go by its own route, and other programs' prompts are measured there before they are sent.
"""

import asyncio
from dataclasses import replace
from functools import partial

from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.direct import Anthropic, Direct, OpenAI
from harness.adapters.http.exchange import Document, Exchange
from harness.adapters.http.formats import ollama_chat
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, RequestLimits
from harness.adapters.http.formats.ollama_prompts import prompt_in
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.metered import PricedRequest
from harness.adapters.http.ollama.context_room import room_for_reply
from harness.adapters.http.ollama.lookups import Lookups, Ollama
from harness.adapters.links import Link, Provider
from harness.adapters.messages import ModelReply, ModelRequest
from harness.errors import TransientError
from harness.ledger.accounts import Usage
from harness.runtime.account import AttemptAccount
from harness.spend.prices import Extras

_RECOGNITION_SECONDS = 5


class _MayBeOllama(Direct):
    def __init__(self, provider: Provider) -> None:
        super().__init__(provider)
        self._lookups = Lookups(self.transport, provider.base_url)
        self._ollama: Ollama | None = None
        self._recognised = False
        self._recognising = asyncio.Lock()

    async def complete(self, link: Link, query: ModelRequest, account: AttemptAccount) -> ModelReply:
        self.transport.check_key()
        if not self._recognised:
            offer = await self._offer(link, query)
            try:
                await self._recognise(query.timeout_seconds)
            except TransientError:
                await self._note_unsent(offer, account)
                raise
        if self._ollama and not self._ollama.can_refuse:
            buy = partial(self._buy_trial, await self._offer(link, query), account, query.timeout_seconds)
            prompt = ollama_chat.request(link, query)
            room = await room_for_reply(self._ollama, self._lookups, buy, prompt, query.max_output_tokens)
            query = replace(query, max_output_tokens=room)
        return await super().complete(link, query, account)

    async def fit(
        self,
        api_format: ApiFormat,
        body: Document,
        asked: CappedRequest,
        offer: PricedRequest,
        account: AttemptAccount,
        seconds: float,
    ) -> PricedRequest:
        if not (ollama := await self._recognise(seconds)):
            return offer
        buy = partial(self._buy_trial, offer, account, seconds)
        wanted = asked.demand.output_tokens
        room = await room_for_reply(ollama, self._lookups, buy, prompt_in(api_format, body), wanted)
        # Ollama ignores max_completion_tokens. The search has been allowed or refused already.
        provider = replace(self.provider, output_limit_field="max_tokens")
        api_format.bound(offer.request.path, body, RequestLimits(room, may_search=True), provider)
        request = replace(offer.request, body=as_json(body))
        return replace(offer, request=request, room=room)

    async def _offer(self, link: Link, query: ModelRequest) -> PricedRequest:
        offer = await super()._offer(link, query)
        return self._on_own_route(offer, ollama_chat.request(link, query)) if self._ollama else offer

    async def _recognise(self, seconds: float) -> Ollama | None:
        if not self._recognised:
            async with self._recognising:
                if not self._recognised:
                    patience = min(seconds, _RECOGNITION_SECONDS)
                    self._ollama = await self._lookups.recognise(self._listing, patience)
                    self._recognised = True
        return self._ollama

    async def _buy_trial(
        self, offer: PricedRequest, account: AttemptAccount, seconds: float, body: Document, padding: int
    ) -> Exchange:
        """It is reserved as the real request is, with its padding on top. Its reply is not the step's."""
        more = offer.rates(padding).cost(Usage(padding, 0), Extras())
        trial = replace(self._on_own_route(offer, body), worst_case=offer.worst_case + more)
        await self.send_metered(trial, exchange := Exchange(), replace(account, step=None), seconds)
        return exchange

    def _on_own_route(self, offer: PricedRequest, body: Document) -> PricedRequest:
        request = ProviderRequest(f"{self._lookups.root}api/chat", as_json(body))
        return replace(offer, reader=ollama_chat.READER, request=request)


class LikeOpenAI(_MayBeOllama, OpenAI):
    """Any server that speaks OpenAI's API."""


class LikeAnthropic(_MayBeOllama, Anthropic):
    """Any server that speaks Anthropic's API."""
