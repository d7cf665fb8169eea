"""Ollama's own chat route, the only one on which it can be told to refuse what does not fit."""

from harness.adapters.http.errors import says_too_long
from harness.adapters.http.exchange import Document, Exchange, count_at, dig, name_at, text_at
from harness.adapters.http.formats.base import ParsedReply, ReplyReader, text_reply
from harness.adapters.links import Link
from harness.adapters.messages import ModelReply, ModelRequest
from harness.errors import PromptTooLongError, TransientError, UnavailableError
from harness.ledger.accounts import Usage

_THINK = {"none": False, "minimal": "low", "xhigh": "max"}


def request(link: Link, query: ModelRequest) -> Document:
    if other := next((file for file in query.attachments if not file.media_type.startswith("image/")), None):
        raise not_taken(other.media_type)
    messages: list[Document] = [{"role": "system", "content": query.system}]
    for message in query.messages:
        images = [file.base64 for file in message.attachments]
        messages.append({"role": message.role, "content": message.text, "images": images})
    body: Document = {
        "model": link.model,
        "messages": messages,
        "options": {"num_predict": query.max_output_tokens},
        "stream": False,
        "truncate": False,
        "shift": False,  # or the prompt's start would make room for the reply
    }
    if link.context_tokens:
        body["options"]["num_ctx"] = link.context_tokens
    if query.schema:
        body["format"] = query.schema
    return body | thinking(link.effort)


def thinking(effort: str | None) -> Document:
    """The field that asks for this effort, if there is one."""
    return {"think": _THINK.get(effort, effort)} if effort else {}


def not_taken(what: str) -> UnavailableError:
    return UnavailableError(f"Ollama takes text and images, and not {what}")


def too_long(evidence: str) -> PromptTooLongError:
    return PromptTooLongError(
        f"the prompt is too long for Ollama's context ({evidence}): shorten it, or start Ollama with a "
        "larger OLLAMA_CONTEXT_LENGTH. A model's num_ctx, or a direct link's context_tokens, overrides that"
    )


class OllamaReader(ReplyReader):
    def reply(self, exchange: Exchange) -> ModelReply:
        # By its words, since some versions give this the status 500.
        if exchange.refused and says_too_long(exchange):
            raise too_long(f"HTTP {exchange.status}")
        return super().reply(exchange)

    def _receipt(self, document: Document) -> ParsedReply:
        read = count_at(document, "prompt_eval_count")
        written = count_at(document, "eval_count")
        return ParsedReply(Usage(read, written or 0) if read else None, name_at(document, "model"))

    def _reply(self, document: Document) -> ModelReply:
        if document.get("done") is not True:
            raise TransientError("the reply ended early, or is not in Ollama's format")
        return text_reply(
            text_at(document, "message", "content"),
            truncated=document.get("done_reason") == "length",
            calls_tools=bool(dig(document, "message", "tool_calls")),
        )


READER = OllamaReader()
