"""Reading replies in Anthropic's Messages format."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from harness.adapters.documents import Document, count_at, dig, name_at, objects_at, text_at
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats.anthropic_messages.limits import US_MARKUP
from harness.adapters.http.formats.anthropic_messages.turn import Block, join_blocks, to_turn
from harness.adapters.http.formats.reading import (
    STREAM_ENDED_EARLY,
    BillingInfo,
    ResponseModel,
    StreamReplyReader,
    refusal_reply,
    text_reply,
)
from harness.adapters.messages import ModelReply
from harness.errors import TransientError
from harness.ledger.accounts import Usage
from harness.spend.prices import Extras

_BAD_SCHEMA_STOP = "schema_enforcement_failed"
_FAILED_STOPS = ("pause_turn", _BAD_SCHEMA_STOP)
_TRUNCATED_STOPS = ("max_tokens", "model_context_window_exceeded")


class _TextDelta(ResponseModel):
    text: str | None = None


class _StopDetails(ResponseModel):
    category: str | None = None
    explanation: str | None = None


class _AnthropicMessage(ResponseModel):
    content: list[Block] | None = None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


class _AnthropicDeltaEvent(ResponseModel):
    delta: _TextDelta


class MessagesReader(StreamReplyReader):
    """Reads a Messages response."""

    def read_billing(self, exchange: Exchange) -> BillingInfo:
        billing = super().read_billing(exchange)
        if billing.usage or exchange.document or exchange.garbled:
            return billing
        # Such an error stands for the status that the request would have had without a stream.
        kinds = [event.get("type") for event in exchange.events if event.get("type") != "ping"]
        return replace(billing, failed_before_output=kinds == ["error"])

    def generation_id_in(self, event: Document) -> str | None:
        return name_at(event, "message", "id")

    def has_answer_text(self, event: Document) -> bool:
        return bool(dig(event, "delta", "text"))

    def _read_billing(self, document: Document) -> BillingInfo:
        model = name_at(document, "model")
        generation_id = name_at(document, "id")
        usage = document.get("usage")
        # A compaction is billed, and shows only under `iterations`.
        passes: Sequence[object] = objects_at(usage, "iterations") or [usage]

        def total(*path: str) -> int:
            return sum(count_at(one_pass, *path) or 0 for one_pass in passes)

        cache_read = total("cache_read_input_tokens")
        cache_write = total("cache_creation_input_tokens")
        input_tokens = total("input_tokens") + cache_read + cache_write
        if not input_tokens or count_at(usage, "output_tokens") is None:
            return BillingInfo(model=model, generation_id=generation_id)
        return BillingInfo(
            usage=Usage(
                input_tokens=input_tokens,
                output_tokens=total("output_tokens"),
                cache_read_tokens=cache_read,
                cache_write_tokens=cache_write,
            ),
            model=model,
            generation_id=generation_id,
            extras=Extras(
                long_cache_tokens=total("cache_creation", "ephemeral_1h_input_tokens"),
                searches=count_at(usage, "server_tool_use", "web_search_requests") or 0,
                markup=US_MARKUP if dig(usage, "inference_geo") == "us" else Decimal(1),
            ),
        )

    def _read_whole(self, document: Document) -> ModelReply:
        message = _AnthropicMessage.model_validate(document)
        if self.has_tools:
            return _to_turn(message.content or [], message)
        text = "".join(block.text or "" for block in message.content or () if block.type == "text")
        return _to_reply(text, message)

    def _summarise_stream(self, events: list[Document]) -> Document:
        summary: Document = {}
        usage: Document = {}
        for event in events:
            if event.get("type") in ("message_start", "message_delta"):
                summary |= _without_nulls(event.get("message") or event.get("delta"))
                usage |= _without_nulls(event.get("usage") or dig(event, "message", "usage"))
            elif event.get("type") == "error":
                summary["error"] = event.get("error")
        # If it failed before its first block, the prompt that it began by counting is all that it can bill.
        has_blocks = any(text_at(event, "type").startswith("content_block") for event in events)
        failed_before_blocks = summary.get("error") and not has_blocks
        if not (summary.get("stop_reason") or failed_before_blocks):
            return {"id": summary.get("id"), "error": summary.get("error") or STREAM_ENDED_EARLY}
        return summary | {"usage": usage}

    def _read_stream(self, events: list[Document]) -> ModelReply:
        ending = _AnthropicMessage.model_validate(self._summarise_stream(events))
        if self.has_tools:
            return _to_turn(join_blocks(events), ending)
        delta_events = [event for event in events if event.get("type") == "content_block_delta"]
        deltas = [_AnthropicDeltaEvent.model_validate(event).delta for event in delta_events]
        return _to_reply("".join(delta.text or "" for delta in deltas), ending)


def _to_turn(blocks: list[Block], ending: _AnthropicMessage) -> ModelReply:
    if ending.stop_reason in ("refusal", "pause_turn"):
        return _to_reply("", ending)
    # No call may be run if the schema was not enforced, just as if it had been cut off.
    truncated = ending.stop_reason in (*_TRUNCATED_STOPS, _BAD_SCHEMA_STOP)
    return to_turn(blocks, truncated=truncated, has_ended=ending.stop_reason == "end_turn")


def _to_reply(text: str, ending: _AnthropicMessage) -> ModelReply:
    stop_reason = ending.stop_reason
    if stop_reason == "refusal":
        details = ending.stop_details or _StopDetails()
        reason = ": ".join(part for part in (details.category, details.explanation) if part)
        return refusal_reply(reason or "it gave no reason")
    if stop_reason in _FAILED_STOPS:
        raise TransientError(f"the reply ended with {stop_reason}")
    return text_reply(text, truncated=stop_reason in _TRUNCATED_STOPS, calls_tools=stop_reason == "tool_use")


def _without_nulls(fields: object) -> Document:
    if not isinstance(fields, dict):
        return {}
    return {name: value for name, value in fields.items() if value is not None}
