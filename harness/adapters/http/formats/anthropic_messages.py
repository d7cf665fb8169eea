"""Anthropic's Messages."""

import re
from collections.abc import Sequence
from decimal import Decimal

from harness.adapters.http.exchange import Document, count_at, dig, name_at, objects_at, text_at
from harness.adapters.http.formats import base
from harness.adapters.http.formats.base import (
    MAX_SEARCHES,
    ApiFormat,
    CappedRequest,
    ParsedReply,
    RequestLimits,
)
from harness.adapters.http.formats.prompt_size import measure_prompt
from harness.adapters.links import Link, Provider
from harness.adapters.messages import Attachment, ModelReply, ModelRequest, Part, Text
from harness.errors import TransientError, UnavailableError
from harness.ledger.accounts import Usage
from harness.spend.prices import Extras, TokenCeiling

PATH = "/v1/messages"

# For inference in the US alone, which a workspace can make its default.
_US_MARKUP = Decimal("1.1")
_LEAST_THINKING = 1024
_CLIENT_TOOLS = re.compile(r"custom|(bash|text_editor|computer|memory)_\d+")
_BEFORE_ADAPTIVE_THINKING = re.compile(r"claude-(\w+-)?(3|4(-[0-5])?)(-\d{8}|-\D|$)")


class Messages(ApiFormat):
    paid = re.compile(PATH)
    counting = re.compile(f"{PATH}/count_tokens")

    def bound(self, path: str, body: Document, terms: RequestLimits, provider: Provider) -> CappedRequest:
        base.refuse_fields(body, "mcp_servers", "container", "fallbacks")
        base.require_among(body, "speed", "standard")
        lowered = base.clamp(body, "max_tokens", terms.output_limit)
        if (count_at(body, "thinking", "budget_tokens") or 0) >= (limit := body["max_tokens"]):
            body["thinking"]["budget_tokens"] = max(limit // 2, _LEAST_THINKING)
        searches = sum(_bound_tool(tool, terms) for tool in _tools(body))
        edits = objects_at(body, "context_management", "edits")
        compacts = any(text_at(edit, "type").startswith("compact") for edit in edits)
        passes = (1 + searches) * (1 + compacts)
        demand = TokenCeiling(measure_prompt(body), limit, passes, searches, _US_MARKUP)
        return CappedRequest(base.model_of(body), demand, dig(body, "output_config", "effort"), lowered)

    def _fold(self, events: list[Document]) -> Document:
        whole: Document = {}
        usage: Document = {}
        for event in events:
            if event.get("type") in ("message_start", "message_delta"):
                whole |= _known(event.get("message") or event.get("delta"))
                usage |= _known(event.get("usage") or dig(event, "message", "usage"))
            elif event.get("type") == "error":
                whole["error"] = event.get("error")
        if not whole.get("stop_reason"):
            return {"id": whole.get("id"), "error": whole.get("error") or "the stream ended early"}
        text = "".join(text_at(event, "delta", "text") for event in events)
        return whole | {"usage": usage, "content": [{"type": "text", "text": text}]}

    def _receipt(self, document: Document) -> ParsedReply:
        usage = document.get("usage")
        origin = (name_at(document, "model"), name_at(document, "id"))
        # A compaction is billed, and shows only here.
        passes: Sequence[object] = objects_at(usage, "iterations") or [usage]

        def total(*path: str) -> int:
            return sum(count_at(one, *path) or 0 for one in passes)

        read = total("cache_read_input_tokens")
        written = total("cache_creation_input_tokens")
        if not (prompt := total("input_tokens") + read + written) or count_at(usage, "output_tokens") is None:
            return ParsedReply(None, *origin)
        extras = Extras(
            long_cache_tokens=total("cache_creation", "ephemeral_1h_input_tokens"),
            searches=count_at(usage, "server_tool_use", "web_search_requests") or 0,
            markup=_US_MARKUP if dig(usage, "inference_geo") == "us" else Decimal(1),
        )
        return ParsedReply(Usage(prompt, total("output_tokens"), read, written), *origin, extras=extras)

    def _reply(self, document: Document) -> ModelReply:
        stop = document.get("stop_reason")
        if stop in ("refusal", "pause_turn", "schema_enforcement_failed"):
            raise TransientError(f"the reply ended with {stop}")
        blocks = [block for block in objects_at(document, "content") if block.get("type") == "text"]
        text = "".join(text_at(block, "text") for block in blocks)
        truncated = stop in ("max_tokens", "model_context_window_exceeded")
        return base.text_reply(text, truncated=truncated, calls_tools=stop == "tool_use")


MESSAGES = Messages()


def request(link: Link, query: ModelRequest) -> Document:
    messages = [
        {"role": message.role, "content": [_block(part) for part in message.parts]}
        for message in query.messages
    ]
    body: Document = {"model": link.model, "system": query.system, "messages": messages}
    if query.schema:
        base.table_at(body, "output_config")["format"] = {"type": "json_schema", "schema": query.schema}
    if link.effort in ("none", "minimal"):
        raise UnavailableError(f"Anthropic has no effort {link.effort}; its lowest is low")
    if link.effort:
        base.table_at(body, "output_config")["effort"] = link.effort
        body |= {} if _BEFORE_ADAPTIVE_THINKING.match(link.model) else {"thinking": {"type": "adaptive"}}
    return body


def _block(part: Part) -> Document:
    if not isinstance(part, Text):
        return _attached(part)
    block: Document = {"type": "text", "text": part.text}
    if part.cacheable:
        block["cache_control"] = {"type": "ephemeral"}
    return block


def _attached(file: Attachment) -> Document:
    if not file.media_type.startswith(("image/", "application/pdf")):
        raise UnavailableError(f"it takes no {file.media_type}")
    source = {"type": "base64", "media_type": file.media_type, "data": file.base64}
    return {"type": "image" if file.media_type.startswith("image/") else "document", "source": source}


def _tools(body: Document) -> list[Document]:
    """A message can define one too."""
    blocks = (block for message in objects_at(body, "messages") for block in objects_at(message, "content"))
    added = (dig(block, "tool", "definition") for block in blocks)
    return [*base.tools_in(body), *(tool for tool in added if isinstance(tool, dict))]


def _bound_tool(tool: Document, terms: RequestLimits) -> int:
    """Gives the number of searches that it may make."""
    kind = str(tool.get("type") or "custom")
    if _CLIENT_TOOLS.fullmatch(kind):
        return 0
    if not kind.startswith("web_search_"):
        raise base.unbounded(f"the tool {kind}")
    terms.require_search()
    base.clamp(tool, "max_uses", MAX_SEARCHES)
    return int(tool["max_uses"])


def _known(fields: object) -> Document:
    return (
        {key: value for key, value in fields.items() if value is not None} if isinstance(fields, dict) else {}
    )
