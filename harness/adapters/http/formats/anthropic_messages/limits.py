"""Bounding the cost of a request in Anthropic's Messages format."""

import re
from decimal import Decimal

from harness.adapters.documents import Document, count_at, dig, objects_at, text_at
from harness.adapters.http.formats import capping
from harness.adapters.http.formats.base import CappedRequest, RequestLimits
from harness.adapters.http.formats.prompt_size import measure_prompt
from harness.adapters.links import Provider
from harness.spend.prices import TokenCeiling

US_MARKUP = Decimal("1.1")
"""The markup for inference in the US alone. A workspace can make that its default, so it is reserved."""
_SMALLEST_THINKING_BUDGET = 1024
# The client runs these tools, so they cost only their tokens.
_CLIENT_TOOLS = re.compile(r"custom|(bash|text_editor|computer|memory)_\d+")


def cap_request(path: str, body: Document, limits: RequestLimits, provider: Provider) -> CappedRequest:
    """Set the limits on output, thinking and searches in `body`, and refuse what has no bounded cost."""
    capping.refuse_fields(body, "mcp_servers", "container", "fallbacks")
    capping.require_among(body, "speed", "standard")
    lowered_from = capping.clamp(body, "max_tokens", limits.output_limit)
    output_tokens = body["max_tokens"]
    thinking_budget = count_at(body, "thinking", "budget_tokens") or 0
    if thinking_budget >= output_tokens:  # which the API would refuse
        body["thinking"]["budget_tokens"] = max(output_tokens // 2, _SMALLEST_THINKING_BUDGET)

    searches = sum(_cap_tool(tool, limits) for tool in _all_tools(body))
    passes = 1 + searches
    if _may_compact(body):
        passes *= 2
    return CappedRequest(
        model=capping.model_of(body),
        ceiling=TokenCeiling(
            prompt=measure_prompt(body),
            output_tokens=output_tokens,
            passes=passes,
            searches=searches,
            markup=US_MARKUP,
        ),
        effort=dig(body, "output_config", "effort"),
        lowered_from=lowered_from,
    )


def _all_tools(body: Document) -> list[Document]:
    """Return the request's tools, including those that a message defines."""
    tools = list(capping.tools_in(body))
    for message in objects_at(body, "messages"):
        for block in objects_at(message, "content"):
            definition = dig(block, "tool", "definition")
            if isinstance(definition, dict):
                tools.append(definition)
    return tools


def _cap_tool(tool: Document, limits: RequestLimits) -> int:
    """Limit one tool's searches, and return how many it may make."""
    kind = str(tool.get("type") or "custom")
    if _CLIENT_TOOLS.fullmatch(kind):
        return 0
    if not kind.startswith("web_search_"):
        raise capping.unbounded_error(f"the tool {kind}")
    limits.require_search()
    capping.clamp(tool, "max_uses", capping.MAX_SEARCHES)
    return int(tool["max_uses"])


def _may_compact(body: Document) -> bool:
    edits = objects_at(body, "context_management", "edits")
    return any(text_at(edit, "type").startswith("compact") for edit in edits)
