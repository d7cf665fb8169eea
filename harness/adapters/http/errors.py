"""Turning a provider's error response into the `LinkError` that tells the dispatcher what to do next."""

import json
import re

from harness.adapters.documents import Document, count_at, dig, name_at, parse_json, text_at
from harness.adapters.http.exchange import Exchange
from harness.errors import (
    AccountError,
    BadRequestError,
    ContentRefusedError,
    LinkError,
    OutOfCreditError,
    PromptTooLongError,
    TransientError,
    UnavailableError,
    UpstreamError,
)
from harness.text import clean_text, one_line

_SEARCHED_BYTES = 20_000
_LONGEST_DESCRIPTION = 400

# Providers give one status to several faults, so the words of the body must tell them apart.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|prompt is too long|request too large for"
    r"|input token count.*exceeds|maximum prompt length|exceeded model token limit"
    r"|exceed context limit|input is too long|maximum model length|reduce the length of the messages"
    r"|range of input length"
)
_OUT_OF_CREDIT = re.compile(
    r"insufficient_quota|exceeded_current_quota|credit.balance|(spend|usage|key).limit.(exceeded|reached)"
    r"|(?<!thinking.)(?<!token.)budget(.has.been|.is|.limit)?.(exceeded|exhausted)"
    r"|specified (workspace )?api usage limits|token_limit_exceeded|monthly spending|credits are depleted"
)
_BAD_ACCOUNT = re.compile(r"api_key_invalid|incorrect api key|location is not supported")
_MODERATED = re.compile(r"moderat(ion|ed)|flagged|content.(policy|filter)|cyber_policy|request blocked:")
_REFUSAL_TYPES = ("refusal", "content_policy_violation")
# In the words of Ollama, llama.cpp, vLLM and OpenAI.
_NO_TOOLS = re.compile(
    r"does not support tools|tools param requires --jinja|requires --enable-auto-tool-choice"
    r"|function tools with reasoning_effort are not supported"
)
_WRONG_MODEL = re.compile(
    r"not a valid model|model_not_found|model \S+ not found|model not exist|thinking.level.*not supported"
    r"|does not support thinking"
)
# Inside a 2xx response, Anthropic and OpenAI give an error a name, and no number.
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


def error_for(exchange: Exchange) -> LinkError:
    """Make the error for a response whose status is not 2xx."""
    status = exchange.status or 0
    body = clean_text(exchange.body)
    where = f" from {exchange.url}" if status in (404, 405) else ""
    description = _describe(exchange.document.get("error") or _start_of_body(exchange))
    message = f"HTTP {status}{where}: {description}"
    should_retry = exchange.headers.get("x-should-retry")
    if should_retry == "true":
        return TransientError(message, exchange.retry_after)
    error = classify(status, body, message, exchange.retry_after)
    if status == 429 and should_retry == "false" and isinstance(error, TransientError):
        return PromptTooLongError(message)  # this one request is over the limit for a whole minute
    error.http_status = status
    return error


def inner_error(error: object, upstream: str = "") -> LinkError:
    """Make the error for the `error` field of a 2xx response, as if it had come under its own HTTP status.

    `upstream` is the host that OpenRouter says was answering, which its errors in a stream do not repeat.
    """
    message = f"an error inside a 200: {_describe(error)}"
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


def classify(status: int, body: str, message: str, retry_after: float = 0) -> LinkError:
    """Choose the kind of error from an HTTP status and a body, and give it `message`.

    `body` is a whole response, the JSON of its `error` field alone, or plain text.
    """
    error = _error_object(body)
    words = body[:_SEARCHED_BYTES].lower()
    retry_after = retry_after or count_at(error, "availability", "retry_after") or 0
    if dig(error, "availability", "retryable") is True or "in_flight_budget_exhausted" in words:
        return TransientError(message, retry_after)
    error_type = text_at(error, "metadata", "error_type") or text_at(error, "error_type")
    if error_type in _REFUSAL_TYPES or (status in (400, 403) and _MODERATED.search(words)):
        return ContentRefusedError(message)
    if status in (400, 413, 422, 429) and _TOO_LONG.search(words):
        return PromptTooLongError(message)
    if status in (400, 422, 500) and _NO_TOOLS.search(words):
        return UnavailableError(f"{message} (give its provider tools = false, or the route max_turns = 1)")
    if status == 408 or status >= 500:
        return TransientError(message, retry_after)
    if any(dig(error, "metadata", name) for name in ("provider_name", "provider_code", "raw")):
        return _classify_relayed(
            status, words, message, retry_after, name_at(error, "metadata", "provider_name")
        )
    if status == 401 or (status in (400, 403, 429) and _BAD_ACCOUNT.search(words)):
        return AccountError(message)
    if status == 402 or (status in (400, 403, 429) and _OUT_OF_CREDIT.search(words)):
        return OutOfCreditError(message, retry_after)
    if status == 429:
        return TransientError(message, retry_after)
    return _classify_rejection(status, words, message)


def _classify_relayed(
    status: int, words: str, message: str, retry_after: float, upstream: str | None
) -> LinkError:
    """Classify an error that OpenRouter passes on from an upstream. It says nothing of the user's account."""
    if status == 400 and upstream:
        return UpstreamError(message, upstream)
    if status in (402, 429) or _OUT_OF_CREDIT.search(words):
        return TransientError(message, retry_after)
    if upstream:
        # A host that has lost its key or the model is OpenRouter's to mend. The rest blame the request.
        return UpstreamError(message, upstream, may_pass=status in (401, 403, 404))
    return _classify_rejection(status, words, message)


def _classify_rejection(status: int, words: str, message: str) -> LinkError:
    """Tell a request that is wrong from one that only this link cannot serve."""
    if status in (400, 413, 422) and not _WRONG_MODEL.search(words):
        return BadRequestError(message)
    return UnavailableError(message)


def _error_object(body: str) -> Document:
    document = parse_json(body.encode(errors="replace"))
    for candidate in (dig(document, "error"), document):
        if isinstance(candidate, dict):
            return candidate
    return {}


def says_too_long(exchange: Exchange) -> bool:
    """Whether the response says that the prompt does not fit the model's context."""
    return bool(_TOO_LONG.search(_start_of_body(exchange).lower()))


def _describe(error: object) -> str:
    """Put a reply's `error` field in one line, or all of it if it has no message."""
    # `raw` is what the provider behind OpenRouter answered.
    parts = [dig(error, "message"), dig(error, "metadata", "raw")]
    description = ": ".join(str(part) for part in parts if part)
    return one_line(description or str(error), _LONGEST_DESCRIPTION)


def _status_of(error: object) -> int | None:
    code = str(dig(error, "code"))
    if len(code) == 3 and code.isdecimal() and 400 <= int(code) < 600:
        return int(code)
    return _STATUS_BY_NAME.get(code) or _STATUS_BY_NAME.get(text_at(error, "type"))


def _start_of_body(exchange: Exchange) -> str:
    return clean_text(exchange.body[:_SEARCHED_BYTES])
