"""Bounding the cost of a request in OpenAI's Responses format."""

from collections.abc import Iterator

from harness.adapters.documents import Document, dig, objects_at, text_at
from harness.adapters.http.formats import capping
from harness.adapters.http.formats.base import CappedRequest, RequestLimits
from harness.adapters.http.formats.prompt_size import measure_prompt
from harness.adapters.links import Provider
from harness.spend.prices import TokenCeiling

# The client runs these tools, so they cost only their tokens.
_CLIENT_TOOLS = ("function", "custom", "local_shell", "apply_patch", "computer", "computer_use_preview")


def cap_request(path: str, body: Document, limits: RequestLimits, provider: Provider) -> CappedRequest:
    """Set the limits on output and searches in `body`, and refuse what has no bounded cost."""
    capping.refuse_fields(body, "background", "prompt")  # a stored prompt may bring tools of its own
    capping.hold_to_standard_tier(body, provider)
    lowered_from = capping.clamp(body, "max_output_tokens", limits.output_limit)
    searches = _cap_tools(body, limits)
    passes = 1 + searches
    if body.get("context_management"):  # each pass may then be compacted first
        passes *= 2
    return CappedRequest(
        model=capping.model_of(body),
        ceiling=TokenCeiling(
            prompt=measure_prompt(body),
            output_tokens=body["max_output_tokens"],
            passes=passes,
            searches=searches,
        ),
        effort=dig(body, "reasoning", "effort"),
        lowered_from=lowered_from,
    )


def _cap_tools(body: Document, limits: RequestLimits) -> int:
    """Limit the request's searches, and return how many it may make."""
    searches = 0
    for tool in _all_tools(body):
        if text_at(tool, "type").startswith("web_search"):
            limits.require_search()
            capping.clamp(body, "max_tool_calls", capping.MAX_SEARCHES)
            searches = body["max_tool_calls"]
        elif tool.get("type") not in _CLIENT_TOOLS and tool.get("execution") != "client":
            raise capping.unbounded_error(f"the tool {tool.get('type')}")
    return searches


def _all_tools(body: Document) -> Iterator[Document]:
    """Yield the request's tools. Codex also lists some inside `input`, and groups some in namespaces."""
    holders = [body, *objects_at(body, "input")]
    pending = [tool for holder in holders for tool in capping.tools_in(holder)]
    while pending:
        tool = pending.pop()
        if tool.get("type") == "namespace":
            pending += capping.tools_in(tool)
        else:
            yield tool
