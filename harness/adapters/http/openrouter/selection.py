"""Choosing the endpoints that may serve a request, and telling OpenRouter to use only those."""

from collections.abc import Sequence

from harness.adapters.documents import Document
from harness.adapters.http.openrouter.endpoints import CatalogueModel, Endpoint
from harness.adapters.links import Link
from harness.adapters.messages import ModelRequest
from harness.errors import PromptTooLongError, UnavailableError


def usable_endpoints(link: Link, model: CatalogueModel, *, table_has_price: bool) -> list[Endpoint]:
    """Return the endpoints that match the link's pin and effort, and have a price. Raises if none does."""
    endpoints = [endpoint for endpoint in model.endpoints if _is_allowed(endpoint, link)]
    if not endpoints:
        tags = ", ".join(endpoint.tag for endpoint in model.endpoints if endpoint.tag)
        raise UnavailableError(f"no endpoint matches its pin; it has {tags}" if tags else "nobody serves it")
    if not table_has_price:
        endpoints = [endpoint for endpoint in endpoints if endpoint.pricing.is_fixed]
        if not endpoints:
            raise UnavailableError("it has no fixed price")
    if link.effort:
        endpoints = [endpoint for endpoint in endpoints if endpoint.supports("reasoning")]
        if not endpoints:
            raise UnavailableError("it takes no effort setting")
    if link.effort == "none" and model.must_reason:
        raise UnavailableError("its reasoning cannot be switched off")
    return endpoints


def with_tools(endpoints: list[Endpoint]) -> list[Endpoint]:
    """Return the endpoints that take tools. Raises if none does."""
    takers = [endpoint for endpoint in endpoints if endpoint.takes_tools]
    if not takers:
        raise UnavailableError("none of its endpoints takes tools")
    return takers


def large_enough(link: Link, request: ModelRequest, endpoints: list[Endpoint]) -> tuple[list[Endpoint], int]:
    """Return the endpoints that hold the prompt and allow the longest reply, and that length."""
    prompt_tokens = request.likely_prompt_tokens
    wanted_tokens = request.max_output_tokens

    def reply_limit(endpoint: Endpoint) -> int:
        """The longest reply that the endpoint allows, or 0 if the prompt and that reply do not fit."""
        if endpoint.max_prompt_tokens and prompt_tokens > endpoint.max_prompt_tokens:
            return 0
        limit = min(wanted_tokens, endpoint.max_completion_tokens or wanted_tokens)
        for context in (endpoint.context_length, link.context_tokens):
            if context and prompt_tokens + limit > context:
                return 0
        return limit

    longest = max(map(reply_limit, endpoints))
    if not longest:
        raise PromptTooLongError(
            f"no endpoint holds about {prompt_tokens:,} tokens of prompt "
            f"and {wanted_tokens:,} of reply (max_output_tokens)"
        )
    return [endpoint for endpoint in endpoints if reply_limit(endpoint) == longest], longest


def without_upstreams(endpoints: list[Endpoint], upstreams: Sequence[str]) -> list[Endpoint]:
    """Return the endpoints of the other hosts. If there are none, all the endpoints stay."""
    others = [endpoint for endpoint in endpoints if not any(map(endpoint.is_hosted_by, upstreams))]
    return others or endpoints


def largest_context(endpoints: list[Endpoint]) -> int | None:
    """Return the largest context of any of the endpoints, if any tells."""
    return max(endpoint.context_length or 0 for endpoint in endpoints) or None


def routing_field(
    link: Link, model: CatalogueModel, endpoints: list[Endpoint], ignored_upstreams: Sequence[str]
) -> Document:
    """Write the request's `provider` field, which holds OpenRouter to the chosen endpoints."""
    routing: Document = {"require_parameters": True}
    ignored = {
        endpoint.host for endpoint in model.endpoints if any(map(endpoint.is_hosted_by, ignored_upstreams))
    }
    if ignored := ignored - {"", *(endpoint.host for endpoint in endpoints)}:
        routing["ignore"] = sorted(ignored)
    if link.pin:
        slugs = [slug for slug in link.pin if any(endpoint.matches_pin(slug) for endpoint in endpoints)]
        return routing | {"only": slugs, "order": slugs, "allow_fallbacks": False}
    tags = [endpoint.tag for endpoint in endpoints]
    if len(endpoints) < len(model.endpoints) and all(tags):
        routing["only"] = tags
    return routing


def _is_allowed(endpoint: Endpoint, link: Link) -> bool:
    if link.pin:
        return any(endpoint.matches_pin(slug) for slug in link.pin)
    return not endpoint.is_opt_in
