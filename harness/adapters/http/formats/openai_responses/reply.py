"""Reading replies in OpenAI's Responses format."""

from typing import Any

from pydantic import ConfigDict, model_validator

from harness.adapters.documents import Document, count_at, dig, name_at, objects_at
from harness.adapters.http.formats.reading import (
    STREAM_ENDED_EARLY,
    BillingInfo,
    ResponseModel,
    StreamReplyReader,
    refusal_reply,
    text_reply,
)
from harness.adapters.http.formats.turns import arguments_text, note_for, read_calls, turn_reply
from harness.adapters.messages import ModelReply
from harness.ledger.accounts import Usage
from harness.spend.prices import Extras

_FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _ResponsesPart(ResponseModel):
    type: str | None = None
    text: str | None = None
    refusal: str | None = None


class _ResponsesItem(ResponseModel):
    """One item of the output, such as a message, some reasoning or a tool call."""

    content: list[_ResponsesPart] | None = None
    """Set only for a message."""
    call_id: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _ignore_other_content(cls, item: object) -> object:
        """Drop the content of any other kind of item, since each kind gives it a shape of its own."""
        if isinstance(item, dict) and item.get("type") != "message":
            return item | {"content": None}
        return item

    @property
    def is_tool_call(self) -> bool:
        return "call_id" in self.model_fields_set


class _TurnItem(ResponseModel):
    """An item of a reply with tools. Every field goes back, known or not."""

    model_config = ConfigDict(extra="allow")

    type: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    encrypted_content: str | None = None
    content: Any = None


class _TurnOutput(ResponseModel):
    output: list[_TurnItem] | None = None


class _IncompleteDetails(ResponseModel):
    reason: str | None = None


class _ResponsesReply(ResponseModel):
    output: list[_ResponsesItem] | None = None
    incomplete_details: _IncompleteDetails | None = None


class ResponsesReader(StreamReplyReader):
    """Reads a response in the Responses format. A stream's final event repeats the whole reply."""

    def generation_id_in(self, event: Document) -> str | None:
        return name_at(event, "response", "id")

    def _read_billing(self, document: Document) -> BillingInfo:
        model = name_at(document, "model")
        generation_id = name_at(document, "id")
        input_tokens = count_at(document, "usage", "input_tokens")
        output_tokens = count_at(document, "usage", "output_tokens")
        if not input_tokens or output_tokens is None:
            return BillingInfo(model=model, generation_id=generation_id)
        details = dig(document, "usage", "input_tokens_details")
        return BillingInfo(
            usage=Usage(
                input_tokens=input_tokens,
                output_tokens=output_tokens,
                cache_read_tokens=count_at(details, "cached_tokens") or 0,
                cache_write_tokens=count_at(details, "cache_write_tokens") or 0,
            ),
            model=model,
            generation_id=generation_id,
            extras=Extras(
                long_cache_tokens=count_at(details, "cache_write_tokens_details", "ttl_12h_tokens") or 0,
                searches=_count_searches(document),
            ),
        )

    def _read_whole(self, document: Document) -> ModelReply:
        reply = _ResponsesReply.model_validate(document)
        items = reply.output or []
        parts = [part for item in items for part in item.content or ()]
        why_incomplete = reply.incomplete_details.reason if reply.incomplete_details else None
        if refusals := [part.refusal or "it gave no reason" for part in parts if part.type == "refusal"]:
            return refusal_reply(refusals[0])
        if why_incomplete == "content_filter":
            return refusal_reply("the reply ended with content_filter")
        text = "".join(part.text or "" for part in parts)
        truncated = bool(why_incomplete)
        if self.has_tools:
            return _to_turn(text, _TurnOutput.model_validate(document).output or [], truncated=truncated)
        return text_reply(text, truncated=truncated, calls_tools=any(item.is_tool_call for item in items))

    def _summarise_stream(self, events: list[Document]) -> Document:
        for event in reversed(events):
            whole_reply = event.get("response")
            if event.get("type") in _FINAL_EVENTS and isinstance(whole_reply, dict):
                return whole_reply
        errors = [event.get("error") or event for event in events if event.get("type") == "error"]
        return {"error": errors[0] if errors else STREAM_ENDED_EARLY}

    def _read_stream(self, events: list[Document]) -> ModelReply:
        whole_reply = self._summarise_stream(events)
        # Each copy of the reasoning is encrypted anew. This is the one that other clients send back.
        items = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
        if self.has_tools and len(items) >= len(objects_at(whole_reply, "output")):
            whole_reply = whole_reply | {"output": items}
        return self._read_whole(whole_reply)


def _to_turn(text: str, items: list[_TurnItem], *, truncated: bool) -> ModelReply:
    functions = [item for item in items if item.type == "function_call"]
    calls = read_calls((item.call_id, item.name, item.arguments) for item in functions)
    for item, call in zip(functions, calls, strict=True):
        item.call_id = call.id
        item.name = call.name
        item.arguments = arguments_text(call)
    if not (calls or text.strip()):
        note = {"type": "message", "role": "assistant", "content": note_for(truncated=truncated)}
        return turn_reply(text, calls, [note], truncated=truncated)
    return turn_reply(text, calls, _items_to_send_back(items), truncated=truncated)


def _items_to_send_back(items: list[_TurnItem]) -> list[Document]:
    """Leave out the reasoning that OpenAI would refuse: any that nothing follows, or that is only an id."""
    while items[-1].type == "reasoning":
        items = items[:-1]
    kept = [item for item in items if item.type != "reasoning" or item.encrypted_content or item.content]
    # An item's id ties it to the reasoning before it.
    left_out = {"id"} if len(kept) < len(items) else None
    return [item.model_dump(exclude_unset=True, exclude=left_out) for item in kept]


def _count_searches(document: Document) -> int:
    reported = count_at(document, "tool_usage", "web_search", "num_requests")
    if reported is not None:
        return reported
    return sum(item.get("type") == "web_search_call" for item in objects_at(document, "output"))
