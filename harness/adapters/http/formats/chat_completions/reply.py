"""Reading replies in the Chat Completions format."""

from harness.adapters.documents import Document, count_at, name_at, objects_at
from harness.adapters.http.formats.reading import (
    STREAM_ENDED_EARLY,
    BillingInfo,
    ResponseModel,
    StreamReplyReader,
    billed_cost,
    raise_inner_error,
    text_reply,
)
from harness.adapters.messages import ModelReply
from harness.errors import TransientError
from harness.ledger.accounts import Usage
from harness.text import one_line


class _ChatPart(ResponseModel):
    type: str | None = None
    text: str | None = None


class _ChatToolCall(ResponseModel):
    id: str | None = None


class _ChatMessage(ResponseModel):
    """The model's message, or in a stream the next piece of it."""

    content: str | list[_ChatPart] | None = None
    refusal: str | None = None
    tool_calls: list[_ChatToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text or "" for part in self.content if part.type == "text")
        return self.content or ""


class _ChatChoice(ResponseModel):
    message: _ChatMessage | None = None
    delta: _ChatMessage | None = None
    """Takes the place of `message` in a stream."""
    finish_reason: str | None = None
    error: object = None


class _ChatCompletion(ResponseModel):
    """A whole reply, or one event of a stream."""

    choices: list[_ChatChoice] | None = None

    @property
    def first_choice(self) -> _ChatChoice:
        return self.choices[0] if self.choices else _ChatChoice()


class ChatReader(StreamReplyReader):
    """Reads a Chat Completions response. Only its first choice is used."""

    def _read_billing(self, document: Document) -> BillingInfo:
        usage = document.get("usage")
        return BillingInfo(
            usage=_read_usage(usage),
            model=name_at(document, "model"),
            generation_id=name_at(document, "id"),
            cost=billed_cost(usage),
        )

    def _read_whole(self, document: Document) -> ModelReply:
        choice = _ChatCompletion.model_validate(document).first_choice
        raise_inner_error(choice.error)
        return _to_reply(choice.message or _ChatMessage(), choice.finish_reason)

    def _summarise_stream(self, events: list[Document]) -> Document:
        first_choices = [choice for event in events for choice in objects_at(event, "choices")[:1]]
        summary: Document = {}
        for part in (*first_choices, *events):
            summary |= {name: value for name, value in part.items() if value}
        if not (summary.get("finish_reason") or summary.get("error")):
            return {"id": summary.get("id"), "error": STREAM_ENDED_EARLY}
        return summary

    def _read_stream(self, events: list[Document]) -> ModelReply:
        choices = [_ChatCompletion.model_validate(event).first_choice for event in events]
        deltas = [choice.delta for choice in choices if choice.delta]
        message = _ChatMessage(
            content="".join(delta.text for delta in deltas),
            refusal="".join(delta.refusal or "" for delta in deltas),
            tool_calls=[call for delta in deltas for call in delta.tool_calls or ()],
        )
        ending = _ChatChoice.model_validate(self._summarise_stream(events))
        return _to_reply(message, ending.finish_reason)


def _to_reply(message: _ChatMessage, finish_reason: str | None) -> ModelReply:
    if message.refusal:
        raise TransientError(f"the model refused: {one_line(message.refusal)}")
    if finish_reason in ("error", "content_filter"):
        raise TransientError(f"the reply ended with {finish_reason}")
    return text_reply(message.text, truncated=finish_reason == "length", calls_tools=bool(message.tool_calls))


def _read_usage(usage: object) -> Usage | None:
    prompt_tokens = count_at(usage, "prompt_tokens")
    completion_tokens = count_at(usage, "completion_tokens")
    if not prompt_tokens or completion_tokens is None:  # no prompt is empty, so a zero means "not counted"
        return None
    total_tokens = count_at(usage, "total_tokens") or 0
    cache_read = count_at(usage, "prompt_tokens_details", "cached_tokens")
    if not cache_read:
        cache_read = count_at(usage, "cached_tokens")  # where Moonshot puts it
    return Usage(
        input_tokens=prompt_tokens,
        # xAI leaves reasoning out of completion_tokens, but not out of the total.
        output_tokens=max(completion_tokens, total_tokens - prompt_tokens),
        cache_read_tokens=cache_read or 0,
        cache_write_tokens=count_at(usage, "prompt_tokens_details", "cache_write_tokens") or 0,
    )
