"""Classifying an error that a provider sends inside a response whose status is 200."""

import json

from harness.adapters.documents import dig, text_at
from harness.adapters.http.errors import classify, describe_error
from harness.errors import BadRequestError, LinkError, TransientError, UpstreamError

# Anthropic and OpenAI give such an error a name, and no number.
_STATUS_BY_NAME = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "api_error": 500,
    "server_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}


def inner_error(error: object, upstream: str = "") -> LinkError:
    """Make the error that the same words would give under their own HTTP status.

    `upstream` is the host that OpenRouter says was answering, which its errors in a stream do not repeat.
    """
    message = f"an error inside a 200: {describe_error(error)}"
    status = _status_of(error)
    if status == 400 and upstream and isinstance(error, dict):
        metadata = error.get("metadata")
        metadata = metadata if isinstance(metadata, dict) else {}
        error = error | {"metadata": {"provider_name": upstream} | metadata}
    body = json.dumps(error, default=float)
    if status:
        return classify(status, body, message)
    # With no code, only words that name a cause can show that another try would not help.
    by_words = classify(400, body, message)
    return TransientError(message) if isinstance(by_words, BadRequestError | UpstreamError) else by_words


def _status_of(error: object) -> int | None:
    code = str(dig(error, "code"))
    if len(code) == 3 and code.isdecimal() and 400 <= int(code) < 600:
        return int(code)
    return _STATUS_BY_NAME.get(code) or _STATUS_BY_NAME.get(text_at(error, "type"))
