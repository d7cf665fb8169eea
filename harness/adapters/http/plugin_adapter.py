"""A third party's adapter, held to the same gate as our own."""

from collections.abc import Mapping
from copy import deepcopy

from pydantic import TypeAdapter

from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.exchange import Document, Exchange, count_at
from harness.adapters.http.formats.base import ParsedReply, ReplyReader, text_reply
from harness.adapters.http.formats.chat_completions import billed
from harness.adapters.http.formats.prompt_size import as_json, measure_prompt
from harness.adapters.http.metered import MeteredAdapter, PricedRequest
from harness.adapters.links import Link, Provider
from harness.adapters.messages import ModelReply, ModelRequest
from harness.adapters.plugin import Adapter, Completion, Prompt
from harness.adapters.protocol import ProbeResult
from harness.errors import ConfigError, TransientError, UnavailableError
from harness.keys import held_in, redacted
from harness.ledger.accounts import Usage
from harness.spend.prices import Rates, TokenCeiling
from harness.text import one_line

_COMPLETION = TypeAdapter(Completion)


class PluggedIn(MeteredAdapter):
    def __init__(self, provider: Provider, plugin: Adapter) -> None:
        self._plugin = plugin
        self._secrets = {provider.key_variable: provider.key} if provider.secret else {}
        super().__init__(provider)

    def credentials(self) -> dict[str, str]:
        try:
            return dict(self._plugin.headers(self.provider.key))
        except Exception as error:  # its words are left out, since they may hold the key
            raise ConfigError(
                f"the {self.provider.api} adapter gave no headers: {type(error).__name__}"
            ) from None

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        self.transport.check_key()
        if image:
            raise UnavailableError("it makes no images")
        return ProbeResult(self._rates(link), link.context_tokens)

    async def _offer(self, link: Link, query: ModelRequest) -> PricedRequest:
        if query.mode == "web" or query.wants_image or query.attachments:
            raise UnavailableError("it takes and gives only text, and cannot search the web")
        prompt = Prompt(
            model=link.model,
            system=query.system,
            text=query.text,
            schema=query.schema,
            max_output_tokens=query.max_output_tokens,
            effort=link.effort,
        )
        try:
            asked = self._plugin.request(prompt)
            body = as_json(asked.body)
            size = measure_prompt(asked.body)
            if not (asked.path.startswith("/") and asked.path.isprintable()):
                raise ValueError("its path must begin with a slash")
            if held_in(asked.path.encode() + body, self._secrets):
                raise ValueError("the ledger keeps each request, so the key may go only in a header")
        except Exception as error:
            raise UnavailableError(
                f"its adapter made no request: {_words_of(error, self._secrets)}"
            ) from None
        rates = self._rates(link)
        worst_case = rates.worst_case(TokenCeiling(size, query.max_output_tokens), link.context_tokens)
        reader = _PluginReader(self._plugin, self._secrets)
        return PricedRequest(
            reader, ProviderRequest(asked.path, body), worst_case, lambda _: rates, (link.model,)
        )

    def _rates(self, link: Link) -> Rates:
        if not (rates := self.provider.declared_rates(link.model)):
            raise UnavailableError(f'{link.model} has no price: add [prices."{link}"] to the route table')
        return rates


class _PluginReader(ReplyReader):
    """For one request. The plugin is shown a whole reply once, and nothing else."""

    def __init__(self, plugin: Adapter, secrets: Mapping[str, str]) -> None:
        self._plugin = plugin
        self._secrets = secrets
        self._said: Completion | None = None
        self._fault = "the reply is no JSON object"

    def receipt(self, exchange: Exchange) -> ParsedReply:
        if exchange.document and not exchange.refused:
            try:
                self._said = _COMPLETION.validate_python(vars(self._plugin.read(deepcopy(exchange.document))))
            except Exception as error:
                self._fault = f"its adapter could not read the reply: {_words_of(error, self._secrets)}"
        return super().receipt(exchange)

    def _receipt(self, document: Document) -> ParsedReply:
        if not (said := self._said):
            return ParsedReply()
        read, written = (count_at(vars(said), f"{kind}_tokens") for kind in ("input", "output"))
        usage = Usage(read, written) if read and written is not None else None
        cost = billed({"cost": said.cost_usd}) or None  # a zero is not taken over the table's price
        return ParsedReply(usage, said.model and one_line(said.model), cost=cost)

    def _reply(self, document: Document) -> ModelReply:
        if not (said := self._said):
            raise TransientError(self._fault)
        return text_reply(said.text, truncated=said.truncated, calls_tools=False)


def _words_of(error: Exception, secrets: Mapping[str, str]) -> str:
    return one_line(redacted(repr(error), secrets))
