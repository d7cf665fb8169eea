"""Running another package's adapter, so that its requests are reserved and settled like our own."""

from collections.abc import Mapping
from copy import deepcopy

from pydantic import TypeAdapter

from harness.adapters.documents import Document, count_at
from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats.prompt_size import as_json, measure_prompt
from harness.adapters.http.formats.reading import BillingInfo, ReplyReader, billed_cost, text_reply
from harness.adapters.http.metered import MeteredAdapter, PricedRequest
from harness.adapters.links import Link, Provider
from harness.adapters.messages import ModelReply, ModelRequest
from harness.adapters.plugin import Adapter, Completion, Prompt
from harness.adapters.protocol import ProbeResult
from harness.errors import ConfigError, TransientError, UnavailableError
from harness.keys import held_in, redacted
from harness.ledger.accounts import Usage
from harness.spend.prices import PromptSize, Rates, TokenCeiling
from harness.text import one_line

_COMPLETION = TypeAdapter(Completion)


class PluginAdapter(MeteredAdapter):
    """An adapter that has a plugin write each request and read each reply. The route table gives prices."""

    def __init__(self, provider: Provider, plugin: Adapter) -> None:
        self._plugin = plugin
        self._secrets = {provider.key_variable: provider.key} if provider.secret else {}
        super().__init__(provider)

    def credentials(self) -> dict[str, str]:
        try:
            return dict(self._plugin.headers(self.provider.key))
        except Exception as error:
            # The error's message is left out, since it may hold the key.
            message = f"the {self.provider.api} adapter gave no headers: {type(error).__name__}"
            raise ConfigError(message) from None

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        self.client.check_key()
        if image:
            raise UnavailableError("it makes no images")
        return ProbeResult(self._rates(link), link.context_tokens)

    async def takes_tools(self, link: Link) -> bool:
        return False  # a plugin's prompt is one text

    async def _prepare(self, link: Link, request: ModelRequest) -> PricedRequest:
        if request.mode == "web" or request.wants_image or request.attachments:
            raise UnavailableError("it takes and gives only text, and cannot search the web")
        prompt = Prompt(
            model=link.model,
            system=request.system,
            text=request.text,
            schema=request.schema,
            max_output_tokens=request.max_output_tokens,
            effort=link.effort,
        )
        try:
            provider_request, prompt_size = self._write_request(prompt)
        except Exception as error:
            message = f"its adapter made no request: {_describe(error, self._secrets)}"
            raise UnavailableError(message) from None
        rates = self._rates(link)
        ceiling = TokenCeiling(prompt_size, request.max_output_tokens)
        return PricedRequest(
            request=provider_request,
            reader=_PluginReader(self._plugin, self._secrets),
            worst_case=rates.worst_case(ceiling, link.context_tokens),
            rates=lambda _: rates,
            model_names=(link.model,),
        )

    def _write_request(self, prompt: Prompt) -> tuple[ProviderRequest, PromptSize]:
        """Have the plugin write the request, then check and measure it."""
        http_request = self._plugin.request(prompt)
        body = as_json(http_request.body)
        prompt_size = measure_prompt(http_request.body)
        path = http_request.path
        if not (path.startswith("/") and path.isprintable()):
            raise ValueError("its path must begin with a slash")
        if held_in(path.encode() + body, self._secrets):
            raise ValueError("the ledger keeps each request, so the key may go only in a header")
        return ProviderRequest(path, body), prompt_size

    def _rates(self, link: Link) -> Rates:
        rates = self.provider.declared_rates(link.model)
        if not rates:
            raise UnavailableError(f'{link.model} has no price: add [prices."{link}"] to the route table')
        return rates


class _PluginReader(ReplyReader):
    """Reads the reply to one request. The plugin is shown a whole 2xx reply once, and nothing else."""

    def __init__(self, plugin: Adapter, secrets: Mapping[str, str]) -> None:
        self._plugin = plugin
        self._secrets = secrets
        self._completion: Completion | None = None
        self._why_unread = "the reply is no JSON object"

    def read_billing(self, exchange: Exchange) -> BillingInfo:
        # Billing is read first, so this is where the plugin is called.
        if exchange.document and not exchange.refused:
            try:
                unchecked = self._plugin.read(deepcopy(exchange.document))
                self._completion = _COMPLETION.validate_python(vars(unchecked))
            except Exception as error:
                self._why_unread = f"its adapter could not read the reply: {_describe(error, self._secrets)}"
        return super().read_billing(exchange)

    def _read_billing(self, document: Document) -> BillingInfo:
        completion = self._completion
        if not completion:
            return BillingInfo()
        input_tokens = count_at(completion.input_tokens)
        output_tokens = count_at(completion.output_tokens)
        usage = None
        if input_tokens and output_tokens is not None:
            usage = Usage(input_tokens, output_tokens)
        return BillingInfo(
            usage=usage,
            model=completion.model and one_line(completion.model),
            cost=billed_cost({"cost": completion.cost_usd}) or None,  # a zero does not override the table
        )

    def _read_whole(self, document: Document) -> ModelReply:
        if not self._completion:
            raise TransientError(self._why_unread)
        return text_reply(self._completion.text, truncated=self._completion.truncated, calls_tools=False)


def _describe(error: Exception, secrets: Mapping[str, str]) -> str:
    return one_line(redacted(repr(error), secrets))
