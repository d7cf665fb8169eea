"""Bounding the cost of a request in the Chat Completions format."""

from harness.adapters.documents import Document, dig
from harness.adapters.http.formats import capping
from harness.adapters.http.formats.base import CappedRequest, RequestLimits
from harness.adapters.http.formats.prompt_size import measure_prompt
from harness.adapters.links import Provider
from harness.spend.prices import TokenCeiling


def cap_request(path: str, body: Document, limits: RequestLimits, provider: Provider) -> CappedRequest:
    """Set the output limit in `body`, ask a stream for its usage, and refuse what has no bounded cost."""
    capping.refuse_fields(body, "web_search_options", "search_parameters", "prediction", "audio", "best_of")
    capping.hold_to_standard_tier(body, provider)
    if body.get("modalities") not in (None, ["text"]):
        raise capping.unbounded_error("a reply that is not text")
    for tool in capping.tools_in(body):
        if tool.get("type") not in ("function", "custom"):
            raise capping.unbounded_error(f"the tool {tool.get('type')}")

    limit_field = provider.output_limit_field
    _move_output_limit(body, limit_field)
    lowered_from = capping.clamp(body, limit_field, limits.output_limit)
    if body.get("stream"):
        # A new object, since the gateway compares the stream with what the client itself asked for.
        body["stream_options"] = capping.ensure_object(body, "stream_options") | {"include_usage": True}
    choices = capping.positive_number(body, "n") or 1
    return CappedRequest(
        model=capping.model_of(body),
        ceiling=TokenCeiling(measure_prompt(body), body[limit_field] * choices),
        effort=_effort_in(body),
        lowered_from=lowered_from,
    )


def is_added_event(client_body: Document, event: object) -> bool:
    """Whether this is a stream's usage event, in reply to a client that did not ask for one."""
    is_usage = dig(event, "choices") == [] and bool(dig(event, "usage"))
    return is_usage and not dig(client_body, "stream_options", "include_usage")


def _move_output_limit(body: Document, limit_field: str) -> None:
    """Put the output limit under the name that the server knows, since a server ignores the other."""
    limit = capping.positive_number(body, "max_completion_tokens")
    if limit is None:
        limit = capping.positive_number(body, "max_tokens")
    body.pop("max_completion_tokens", None)
    body.pop("max_tokens", None)
    body[limit_field] = limit


def _effort_in(body: Document) -> object:
    return body.get("reasoning_effort") or dig(body, "reasoning", "effort") or dig(body, "thinking", "effort")
