"""Reading replies in Ollama's chat format."""

from typing import Any

from pydantic import StrictBool

from harness.adapters.documents import Document, count_at, dig, name_at
from harness.adapters.http.errors import says_too_long
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats.reading import (
    STREAM_ENDED_EARLY,
    BillingInfo,
    ResponseModel,
    StreamReplyReader,
    text_reply,
)
from harness.adapters.http.formats.turns import arguments_object, note_for, read_calls, turn_reply
from harness.adapters.messages import ModelReply
from harness.errors import PromptTooLongError, TransientError
from harness.ledger.accounts import Usage


class _OllamaFunction(ResponseModel):
    name: str | None = None
    arguments: Any = None


class _OllamaToolCall(ResponseModel):
    id: str | None = None
    function: _OllamaFunction | None = None


class _OllamaMessage(ResponseModel):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_OllamaToolCall] | None = None


class _OllamaReply(ResponseModel):
    message: _OllamaMessage | None = None
    done: StrictBool | None = None
    done_reason: str | None = None


class OllamaReader(StreamReplyReader):
    """Reads a response from Ollama's chat route, whose stream is a JSON object on each line."""

    def read_reply(self, exchange: Exchange) -> ModelReply:
        # This goes by the error's words, since some versions give it the status 500.
        if exchange.refused and says_too_long(exchange):
            raise too_long_error(f"HTTP {exchange.status}")
        try:
            return super().read_reply(exchange)
        except PromptTooLongError:
            raise too_long_error("an error in its stream") from None

    def has_answer_text(self, event: Document) -> bool:
        return bool(dig(event, "message", "content"))

    def _read_billing(self, document: Document) -> BillingInfo:
        input_tokens = count_at(document, "prompt_eval_count")
        output_tokens = count_at(document, "eval_count") or 0
        usage = Usage(input_tokens, output_tokens) if input_tokens else None
        return BillingInfo(usage=usage, model=name_at(document, "model"))

    def _read_whole(self, document: Document) -> ModelReply:
        return self._read_stream([document])

    def _summarise_stream(self, events: list[Document]) -> Document:
        last = events[-1] if events else {}
        return last if last.get("done") or last.get("error") else {"error": STREAM_ENDED_EARLY}

    def _read_stream(self, events: list[Document]) -> ModelReply:
        chunks = [_OllamaReply.model_validate(event) for event in events]
        if not (chunks and chunks[-1].done):
            raise TransientError("the reply ended early, or is not in Ollama's format")
        messages = [chunk.message for chunk in chunks if chunk.message]
        text = "".join(message.content or "" for message in messages)
        truncated = chunks[-1].done_reason == "length"
        if self.has_tools:
            return _to_turn(text, messages, truncated=truncated)
        return text_reply(text, truncated=truncated, calls_tools=any(it.tool_calls for it in messages))


OLLAMA_READER = OllamaReader()


def _to_turn(text: str, pieces: list[_OllamaMessage], *, truncated: bool) -> ModelReply:
    """Make the reply to a request with tools. Even in a stream, each call comes whole."""
    written = [(it.id, it.function or _OllamaFunction()) for piece in pieces for it in piece.tool_calls or ()]
    calls = read_calls((call_id, function.name, function.arguments) for call_id, function in written)
    message: Document = {"role": "assistant", "content": text}
    if thinking := "".join(piece.thinking or "" for piece in pieces):
        message["thinking"] = thinking
    if calls:
        message["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": arguments_object(call)}}
            for call in calls
        ]
    elif not text.strip():
        message["content"] = note_for(truncated=truncated)
    return turn_reply(text, calls, [message], truncated=truncated)


def too_long_error(evidence: str) -> PromptTooLongError:
    """Make the error for a prompt that does not fit Ollama's context, with the ways to fix that."""
    return PromptTooLongError(
        f"the prompt is too long for Ollama's context ({evidence}): shorten it, or start Ollama with a "
        "larger OLLAMA_CONTEXT_LENGTH. A model's num_ctx, or a direct link's context_tokens, overrides that"
    )
