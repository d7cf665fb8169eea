"""OpenAI's Responses."""

import re
from collections.abc import Iterator

from harness.adapters.http.exchange import Document, count_at, dig, name_at, objects_at, text_at
from harness.adapters.http.formats import base
from harness.adapters.http.formats.base import (
    MAX_SEARCHES,
    ApiFormat,
    CappedRequest,
    ParsedReply,
    RequestLimits,
)
from harness.adapters.http.formats.chat_completions import hold_to_standard_tier
from harness.adapters.http.formats.prompt_size import measure_prompt
from harness.adapters.links import Provider
from harness.adapters.messages import ModelReply
from harness.errors import TransientError
from harness.ledger.accounts import Usage
from harness.spend.prices import Extras, TokenCeiling

_CLIENT_TOOLS = ("function", "custom", "local_shell", "apply_patch", "computer", "computer_use_preview")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class Responses(ApiFormat):
    paid = re.compile(r"/responses")
    counting = re.compile(r"/responses/input_tokens")

    def bound(self, path: str, body: Document, terms: RequestLimits, provider: Provider) -> CappedRequest:
        base.refuse_fields(body, "background", "prompt")  # a stored prompt may bring tools of its own
        hold_to_standard_tier(body, provider)
        lowered = base.clamp(body, "max_output_tokens", terms.output_limit)
        searches = 0
        for tool in _tools(body):
            if text_at(tool, "type").startswith("web_search"):
                terms.require_search()
                base.clamp(body, "max_tool_calls", MAX_SEARCHES)
                searches = body["max_tool_calls"]
            elif tool.get("type") not in _CLIENT_TOOLS and tool.get("execution") != "client":
                raise base.unbounded(f"the tool {tool.get('type')}")
        passes = (1 + searches) * (2 if body.get("context_management") else 1)
        demand = TokenCeiling(measure_prompt(body), body["max_output_tokens"], passes, searches)
        return CappedRequest(base.model_of(body), demand, dig(body, "reasoning", "effort"), lowered)

    def _fold(self, events: list[Document]) -> Document:
        for event in reversed(events):
            if event.get("type") in _LAST_EVENTS and isinstance(whole := event.get("response"), dict):
                return whole
        return {"error": next((e for e in events if e.get("type") == "error"), "the stream ended early")}

    def _receipt(self, document: Document) -> ParsedReply:
        usage = document.get("usage")
        origin = (name_at(document, "model"), name_at(document, "id"))
        prompt = count_at(usage, "input_tokens")
        output = count_at(usage, "output_tokens")
        if not prompt or output is None:
            return ParsedReply(None, *origin)
        read, written = (
            count_at(usage, "input_tokens_details", f"{k}_tokens") for k in ("cached", "cache_write")
        )
        searches = count_at(document, "tool_usage", "web_search", "num_requests")
        if searches is None:
            searches = sum(item.get("type") == "web_search_call" for item in objects_at(document, "output"))
        kept_long = count_at(usage, "input_tokens_details", "cache_write_tokens_details", "ttl_12h_tokens")
        extras = Extras(long_cache_tokens=kept_long or 0, searches=searches)
        return ParsedReply(Usage(prompt, output, read or 0, written or 0), *origin, extras=extras)

    def _reply(self, document: Document) -> ModelReply:
        items = objects_at(document, "output")
        cut = name_at(document, "incomplete_details", "reason")
        parts = [
            part for item in items if item.get("type") == "message" for part in objects_at(item, "content")
        ]
        if cut == "content_filter" or any(part.get("type") == "refusal" for part in parts):
            raise TransientError("the model refused")
        calls = any("call_id" in item for item in items)
        text = "".join(text_at(part, "text") for part in parts)
        return base.text_reply(text, truncated=cut is not None, calls_tools=calls)


RESPONSES = Responses()


def _tools(body: Document) -> Iterator[Document]:
    """Codex lists its tools inside `input`, and in namespaces."""
    pending = [tool for holder in (body, *objects_at(body, "input")) for tool in base.tools_in(holder)]
    while pending:
        if (tool := pending.pop()).get("type") == "namespace":
            pending += base.tools_in(tool)
        else:
            yield tool
