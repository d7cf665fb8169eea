"""A server of the user's own that speaks like OpenAI, and may be Ollama.

On OpenAI's route, Ollama cuts a prompt to fit its context, and answers as if it had read it all.
On its own, it can be told the context to use, and to refuse what does not fit.
"""

from contextlib import suppress
from dataclasses import replace

from harness.adapters.base import Link, Provider, Query, Reply
from harness.adapters.direct import OpenAI
from harness.adapters.exchange import Document, Exchange, count_at, dig, name_at, text_at
from harness.adapters.metered import Offer
from harness.adapters.refusals import refusal
from harness.adapters.transport import Request
from harness.adapters.wires.base import Reader, Receipt, text_reply
from harness.adapters.wires.prompt_size import as_json
from harness.errors import TransientError, UnavailableError
from harness.ledger.accounts import Usage
from harness.log import log
from harness.spend.gate import Tab

_GREETING = b"Ollama is running"
_FRONT_PAGE_SECONDS, _NO_PAGES = 5, 501
_THINK = {"none": False, "minimal": "low", "xhigh": "max"}


class OwnServer(OpenAI):
    def __init__(self, provider: Provider) -> None:
        super().__init__(provider)
        self._is_ollama: bool | None = None
        self._root = "/../" if provider.base_url.endswith("/v1") else "/"

    async def complete(self, link: Link, query: Query, tab: Tab) -> Reply:
        if self._is_ollama is None:
            await self._read_front_page(min(query.timeout_seconds, _FRONT_PAGE_SECONDS))
        unsure, reply = self._is_ollama is None, await super().complete(link, query, tab)
        if unsure:
            log.warning(
                "the server's front page failed; if it is Ollama, it may have cut the prompt", link=str(link)
            )
        return reply

    async def _read_front_page(self, seconds: float) -> None:
        with suppress(TransientError):
            await self.transport.send(front := Exchange(), Request(self._root), seconds)
            if front.status == _NO_PAGES or not (
                front.refused and isinstance(refusal(front), TransientError)
            ):
                self._is_ollama = front.body == _GREETING

    async def _offer(self, link: Link, query: Query) -> Offer:
        offer = await super()._offer(link, query)
        if not self._is_ollama:
            return offer
        request = Request(f"{self._root}api/chat", as_json(_request(link, query)))
        return replace(offer, reader=_OllamaReader(), request=request)


def _request(link: Link, query: Query) -> Document:
    if other := next((file for file in query.attachments if not file.media_type.startswith("image/")), None):
        raise UnavailableError(f"Ollama takes text and images, and not {other.media_type}")
    images = [file.base64 for file in query.attachments]
    body: Document = {
        "model": link.model,
        "messages": [
            {"role": "system", "content": query.system},
            {"role": "user", "content": query.stable + query.fresh, "images": images},
        ],
        "options": {"num_predict": query.max_output_tokens},
        "stream": False,
        "truncate": False,
        "shift": False,  # or the prompt's start would make room for the reply
    }
    if link.context_tokens:
        body["options"]["num_ctx"] = link.context_tokens
    if query.schema:
        body["format"] = query.schema
    if link.effort:
        body["think"] = _THINK.get(link.effort, link.effort)
    return body


class _OllamaReader(Reader):
    def _receipt(self, document: Document) -> Receipt:
        read, written = count_at(document, "prompt_eval_count"), count_at(document, "eval_count")
        return Receipt(Usage(read, written or 0) if read else None, name_at(document, "model"))

    def _reply(self, document: Document) -> Reply:
        if document.get("done") is not True:
            raise TransientError("the reply ended early, or is not in Ollama's format")
        return text_reply(
            text_at(document, "message", "content"),
            truncated=document.get("done_reason") == "length",
            calls_tools=bool(dig(document, "message", "tool_calls")),
        )
