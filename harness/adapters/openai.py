"""Any server that speaks OpenAI's Chat Completions: OpenAI, Ollama, llama.cpp, vLLM and the like."""

from dataclasses import replace

from pydantic_core import to_json

from harness.adapters import chat
from harness.adapters.base import Link, Query, Reply
from harness.adapters.metered import MeteredAdapter, Offer, Receipt
from harness.adapters.model_names import same_model
from harness.adapters.transport import Exchange
from harness.errors import PromptTooLongError, UnavailableError
from harness.spend.prices import most_tokens
from harness.text import one_line


class OpenAICompatible(MeteredAdapter):
    async def probe(self, link: Link) -> None:
        exchange = await self._transport.get("/models")
        # Some servers have no listing, and some keys may call models but not list them.
        if exchange.refused and exchange.status not in (403, 404, 405, 501):
            raise chat.refusal(exchange)
        listing = exchange.document.get("data")
        served = [str(chat.dig(entry, "id")) for entry in listing] if isinstance(listing, list) else []
        if served and not any(same_model(link.model, name) for name in served):
            raise UnavailableError(f"the server has no such model; it has {one_line(', '.join(served))}")

    async def _offer(self, link: Link, query: Query) -> Offer:
        if (rates := link.rates) is None:
            raise UnavailableError("it has no price")
        needed = query.likely_prompt_tokens + query.max_output_tokens
        if link.context_tokens and needed > link.context_tokens:
            raise PromptTooLongError(
                f"prompt and reply need about {needed:,} tokens; context_tokens is {link.context_tokens:,}"
            )
        body = chat.request(link, query) | {self._provider.output_limit_field: query.max_output_tokens}
        if link.effort:
            body["reasoning_effort"] = link.effort
        worst_case = rates.worst_case(most_tokens(query.prompt_bytes), query.max_output_tokens)
        return Offer(chat.PATH, to_json(body), worst_case, lambda _: rates, (link.model,))

    def _receipt(self, exchange: Exchange) -> Receipt:
        # Proxies report 0 for a model that they cannot price, so a zero is not taken over the table's price.
        receipt = chat.receipt(exchange)
        return receipt if receipt.cost else replace(receipt, cost=None)

    def _reply(self, exchange: Exchange) -> Reply:
        return chat.reply(exchange)
