"""Reading replies in the Chat Completions format."""

from dataclasses import replace

from harness.adapters.documents import Document, count_at, dig, name_at, objects_at, text_at
from harness.adapters.http.errors import inner_error
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats.chat_completions.turn import (
    ChatToolCall,
    ReasoningDetail,
    calls_and_native,
    join_calls,
    join_details,
)
from harness.adapters.http.formats.reading import (
    STREAM_ENDED_EARLY,
    BillingInfo,
    ResponseModel,
    StreamReplyReader,
    billed_cost,
    refusal_reply,
    text_reply,
)
from harness.adapters.http.formats.turns import note_for, turn_reply
from harness.adapters.messages import ModelReply
from harness.errors import TransientError
from harness.ledger.accounts import Usage

_UNFINISHED_AT_HOST = (
    "length",
    "max_tokens",
    "max_output_tokens",
    "model_context_window_exceeded",
    "schema_enforcement_failed",
)


class _ChatPart(ResponseModel):
    type: str | None = None
    text: str | None = None


class _ChatMessage(ResponseModel):
    """The model's message, or in a stream the next piece of it."""

    content: str | list[_ChatPart] | None = None
    refusal: str | None = None
    tool_calls: list[ChatToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text or "" for part in self.content if part.type == "text")
        return self.content or ""


class _Reasoning(ResponseModel):
    """The reasoning in a message, under each server's name for it. It is read only to be sent back."""

    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[ReasoningDetail] | None = None
    extra_content: Document | None = None


class _ChatChoice(ResponseModel):
    message: _ChatMessage | None = None
    delta: _ChatMessage | None = None
    """Takes the place of `message` in a stream."""
    finish_reason: str | None = None
    native_finish_reason: str | None = None
    """The host's own word, which OpenRouter passes on."""


class _ChatCompletion(ResponseModel):
    """A whole reply, or one event of a stream."""

    choices: list[_ChatChoice] | None = None

    @property
    def first_choice(self) -> _ChatChoice:
        return self.choices[0] if self.choices else _ChatChoice()


class ChatReader(StreamReplyReader):
    """Reads a Chat Completions response. Only its first choice is used."""

    def read_billing(self, exchange: Exchange) -> BillingInfo:
        billing = super().read_billing(exchange)
        if billing.usage or not _is_waivable_error(self._summary(exchange)):
            return billing
        events = [exchange.document] if exchange.document else exchange.events
        return replace(billing, failed_before_output=not (exchange.garbled or any(map(_has_output, events))))

    def has_answer_text(self, event: Document) -> bool:
        return bool(dig(event, "choices", 0, "delta", "content"))

    def _raise_inner_error(self, summary: Document) -> None:
        error = _error_in(summary)
        if error == STREAM_ENDED_EARLY:
            raise TransientError(STREAM_ENDED_EARLY)
        if error and not _reached_output_limit(summary):
            raise inner_error(error, upstream=text_at(summary, "provider"))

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
        message = choice.message or _ChatMessage()
        if not self.has_tools:
            return _to_reply(message, _finish_reason(choice, document))
        reasoning = _Reasoning.model_validate(dig(document, "choices", 0, "message") or {})
        return _to_turn(message, reasoning, choice, document)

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
        summary = self._summarise_stream(events)
        ending = _ChatChoice.model_validate(summary)
        if not self.has_tools:
            return _to_reply(message, _finish_reason(ending, summary))
        message.tool_calls = join_calls(message.tool_calls or ())
        return _to_turn(message, _join_reasoning(events), ending, summary)


def _join_reasoning(events: list[Document]) -> _Reasoning:
    pieces = [_Reasoning.model_validate(dig(event, "choices", 0, "delta") or {}) for event in events]
    contents = [piece.reasoning_content for piece in pieces if piece.reasoning_content is not None]
    return _Reasoning(
        reasoning="".join(piece.reasoning or "" for piece in pieces),
        reasoning_content="".join(contents) if contents else None,  # DeepSeek wants even an empty one back
        reasoning_details=join_details([it for piece in pieces for it in piece.reasoning_details or ()]),
        extra_content=next((piece.extra_content for piece in pieces if piece.extra_content), None),
    )


def _to_turn(
    message: _ChatMessage, reasoning: _Reasoning, ending: _ChatChoice, summary: Document
) -> ModelReply:
    hosts_reason = (ending.native_finish_reason or "").lower()
    has_malformed_call = "malformed_function_call" in (hosts_reason, (ending.finish_reason or "").lower())
    finish_reason = _finish_reason(ending, summary)
    if not has_malformed_call and (refusal := _refusal(message, finish_reason)):
        return refusal
    # OpenRouter says "tool_calls" even when it has cut their arguments off.
    truncated = finish_reason == "length" or hosts_reason in _UNFINISHED_AT_HOST

    calls, native_calls = calls_and_native(message.tool_calls or ())
    native: Document = {"role": "assistant", "content": message.text or None}
    if calls:
        native["tool_calls"] = native_calls
    elif not message.text.strip():
        native["content"] = note_for(truncated=truncated, has_malformed_call=has_malformed_call)
    return turn_reply(
        message.text,
        calls,
        [native | _reasoning_to_send_back(reasoning, truncated=truncated)],
        truncated=truncated,
        has_malformed_call=has_malformed_call,
        upstream=name_at(summary, "provider"),
    )


def _reasoning_to_send_back(reasoning: _Reasoning, *, truncated: bool) -> Document:
    fields = reasoning.model_dump(include={"reasoning_content", "extra_content"}, exclude_none=True)
    if reasoning.reasoning_details:  # `reasoning` then only repeats their text
        kept = [it for it in reasoning.reasoning_details if not (truncated and it.lacks_signature)]
        if kept:
            fields["reasoning_details"] = [detail.model_dump(exclude_unset=True) for detail in kept]
    elif reasoning.reasoning:
        fields["reasoning"] = reasoning.reasoning
    return fields


def _finish_reason(choice: _ChatChoice, summary: Document) -> str | None:
    return "length" if _reached_output_limit(summary) else choice.finish_reason


def _to_reply(message: _ChatMessage, finish_reason: str | None) -> ModelReply:
    if refusal := _refusal(message, finish_reason):
        return refusal
    return text_reply(message.text, truncated=finish_reason == "length", calls_tools=bool(message.tool_calls))


def _refusal(message: _ChatMessage, finish_reason: str | None) -> ModelReply | None:
    """Return the reply for a refusal, if this is one. Raises if the reply ended with an error."""
    if message.refusal:
        return refusal_reply(message.refusal)
    if finish_reason in ("content_filter", "refusal"):
        return refusal_reply(f"the reply ended with {finish_reason}")
    if finish_reason == "error":
        raise TransientError("the reply ended with error")
    return None


def _error_in(summary: Document) -> object:
    return summary.get("error") or dig(summary, "choices", 0, "error")


def _finish_reason_in(summary: Document) -> object:
    return summary.get("finish_reason") or dig(summary, "choices", 0, "finish_reason")


def _reached_output_limit(summary: Document) -> bool:
    """Whether the reply was cut off at its limit, which some of OpenRouter's hosts report as an error."""
    error = _error_in(summary)
    if dig(error, "metadata", "error_type") == "max_tokens_exceeded":
        return True
    return _finish_reason_in(summary) == "length" and (not error or dig(error, "code") == 400)


def _is_waivable_error(summary: Document) -> bool:
    """Whether the reply ended with an error of the kind that OpenRouter does not bill.

    With the account's own key at the host, the host sends the bill, and OpenRouter cannot waive that.
    """
    error = _error_in(summary)
    finish_reason = _finish_reason_in(summary)
    if error == STREAM_ENDED_EARLY or _reached_output_limit(summary):
        return False
    if dig(error, "metadata", "is_byok") or dig(summary, "usage", "is_byok") or summary.get("is_byok"):
        return False
    return finish_reason == "error" or (bool(error) and not finish_reason)


def _has_output(event: Document) -> bool:
    """Whether a reply, or an event, holds anything that the model wrote: text, reasoning or a tool call."""
    messages = [choice.get("delta") or choice.get("message") for choice in objects_at(event, "choices")]
    fields = [field for message in messages if isinstance(message, dict) for field in message.items()]
    return any(value for name, value in fields if name != "role")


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
