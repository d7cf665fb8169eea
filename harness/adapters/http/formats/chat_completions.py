"""Chat Completions, which OpenRouter and OpenAI-compatible servers share."""

import re
from decimal import Decimal
from typing import Any

from pydantic_core import to_json

from harness.adapters.http.errors import explain
from harness.adapters.http.exchange import Document, count_at, dig, name_at, objects_at, text_at
from harness.adapters.http.formats import base
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, ParsedReply, RequestLimits
from harness.adapters.http.formats.prompt_size import measure_prompt
from harness.adapters.links import JsonMode, Link, Provider
from harness.adapters.messages import Attachment, Message, ModelReply, ModelRequest, Text
from harness.errors import TransientError
from harness.ledger.accounts import Usage
from harness.spend.money import MAX_USD
from harness.spend.prices import TokenCeiling
from harness.text import one_line

PATH = "/chat/completions"


class Chat(ApiFormat):
    paid = re.compile(PATH)

    def bound(self, path: str, body: Document, terms: RequestLimits, provider: Provider) -> CappedRequest:
        base.refuse_fields(body, "web_search_options", "search_parameters", "prediction", "audio", "best_of")
        hold_to_standard_tier(body, provider)
        if body.get("modalities") not in (None, ["text"]):
            raise base.unbounded("a reply that is not text")
        for tool in base.tools_in(body):
            if tool.get("type") not in ("function", "custom"):
                raise base.unbounded(f"the tool {tool.get('type')}")
        # A server ignores the name that it does not know, so the limit moves to the one that it does.
        asked = base.whole_number(body, "max_completion_tokens") or base.whole_number(body, "max_tokens")
        body.pop("max_completion_tokens", None)
        body.pop("max_tokens", None)
        body[field := provider.output_limit_field] = asked
        lowered = base.clamp(body, field, terms.output_limit)
        if body.get("stream"):
            body["stream_options"] = base.table_at(body, "stream_options") | {"include_usage": True}
        demand = TokenCeiling(measure_prompt(body), body[field] * (base.whole_number(body, "n") or 1))
        effort = (
            body.get("reasoning_effort")
            or dig(body, "reasoning", "effort")
            or dig(body, "thinking", "effort")
        )
        return CappedRequest(base.model_of(body), demand, effort, lowered)

    def hidden_from(self, body: Document, event: object) -> bool:
        is_usage = dig(event, "choices") == [] and bool(dig(event, "usage"))
        return is_usage and not dig(body, "stream_options", "include_usage")

    def _fold(self, events: list[Document]) -> Document:
        choices = [choice for event in events for choice in objects_at(event, "choices")[:1]]
        whole: Document = {key: value for part in (*choices, *events) for key, value in part.items() if value}
        message: Document = {
            key: "".join(text_at(choice, "delta", key) for choice in choices)
            for key in ("content", "refusal")
        }
        message["tool_calls"] = any(dig(choice, "delta", "tool_calls") for choice in choices)
        if not (whole.get("finish_reason") or whole.get("error")):
            return {"id": whole.get("id"), "error": "the stream ended early"}
        return whole | {"choices": [{"message": message, "finish_reason": whole.get("finish_reason")}]}

    def _receipt(self, document: Document) -> ParsedReply:
        usage = document.get("usage")
        return ParsedReply(_usage(usage), name_at(document, "model"), name_at(document, "id"), billed(usage))

    def _reply(self, document: Document) -> ModelReply:
        choice = dig(document, "choices", 0)
        finish = dig(choice, "finish_reason")
        if error := dig(choice, "error"):
            raise TransientError(f"an error inside a 200: {explain(error)}")
        if declined := dig(choice, "message", "refusal"):
            raise TransientError(f"the model refused: {one_line(str(declined))}")
        if finish in ("error", "content_filter"):
            raise TransientError(f"the reply ended with {finish}")
        text = text_at(choice, "message", "content")
        calls = bool(dig(choice, "message", "tool_calls"))
        return base.text_reply(text, truncated=finish == "length", calls_tools=calls)


CHAT = Chat()


def request(
    link: Link, query: ModelRequest, json_mode: JsonMode | None, mark_cache: bool = False
) -> Document:
    messages: list[Document] = [{"role": "system", "content": query.system}]
    messages += [_message(message, mark_cache) for message in query.messages]
    body: Document = {"model": link.model, "messages": messages}
    if query.schema and json_mode == "json_schema":
        schema = {"name": query.schema["title"], "strict": True, "schema": query.schema}
        body["response_format"] = {"type": json_mode, "json_schema": schema}
    elif query.schema and json_mode:
        body["response_format"] = {"type": json_mode}
        messages[0]["content"] += f"\n\nThe reply's JSON schema: {to_json(query.schema).decode()}"
    return body


def hold_to_standard_tier(body: Document, provider: Provider) -> None:
    base.require_among(body, "service_tier", "auto", "default", "flex")
    if provider.priced_as == "openai" and body.get("service_tier") != "flex":
        body["service_tier"] = "default"  # left open, it follows the project's setting, which may be priority


def billed(usage: object) -> Decimal | None:
    cost = _dollars(dig(usage, "cost"))
    if cost is not None and dig(usage, "is_byok") is True:
        # `cost` is then only the router's fee. Other calls repeat their own cost in this field.
        upstream = _dollars(dig(usage, "cost_details", "upstream_inference_cost"))
        return None if upstream is None else cost + upstream
    return cost


def _attached(file: Attachment) -> Document:
    url = f"data:{file.media_type};base64,{file.base64}"
    (kind, _, form) = file.media_type.partition("/")
    if kind in ("image", "video"):
        return {"type": f"{kind}_url", f"{kind}_url": {"url": url}}
    if kind == "audio":
        named = "mp3" if form == "mpeg" else form.removeprefix("x-")
        return {"type": "input_audio", "input_audio": {"data": file.base64, "format": named}}
    return {"type": "file", "file": {"filename": file.name, "file_data": url}}


def _usage(usage: object) -> Usage | None:
    prompt, completion, total = (count_at(usage, f"{k}_tokens") for k in ("prompt", "completion", "total"))
    if not prompt or completion is None:  # no prompt is empty, so a zero means "not counted"
        return None
    read, written = (
        count_at(usage, "prompt_tokens_details", f"{k}_tokens") for k in ("cached", "cache_write")
    )
    read = read or count_at(usage, "cached_tokens")  # Moonshot's place for it
    # xAI leaves reasoning out of completion_tokens, but not out of the total.
    return Usage(prompt, max(completion, (total or 0) - prompt), read or 0, written or 0)


def _dollars(amount: Any) -> Decimal | None:
    return Decimal(min(amount, MAX_USD)) if type(amount) in (int, Decimal) and amount >= 0 else None


def _message(message: Message, mark_cache: bool) -> Document:
    """Plain text goes as one string, since some servers take no list of parts."""
    parts: list[Document] = []
    for part in message.parts:
        if not isinstance(part, Text):
            parts.append(_attached(part))
        elif mark_cache and part.cacheable:
            parts.append({"type": "text", "text": part.text, "cache_control": {"type": "ephemeral"}})
        else:
            parts.append({"type": "text", "text": part.text})
    needs_parts = message.attachments or any("cache_control" in part for part in parts)
    return {"role": message.role, "content": parts if needs_parts else message.text}
