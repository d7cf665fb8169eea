"""Turning a provider's error response into the `LinkError` that tells the dispatcher what to do next."""

import re

from pydantic import BaseModel, ConfigDict, ValidationError

from harness.adapters.http.exchange import Exchange
from harness.errors import (
    AccountError,
    BadRequestError,
    LinkError,
    PromptTooLongError,
    TransientError,
    UnavailableError,
)
from harness.text import clean_text, one_line

_SEARCHED_BYTES = 20_000
_LONGEST_DESCRIPTION = 400

# Providers give one status to several faults, so the words of the body must tell them apart.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|prompt is too long|request too large for"
    r"|input token count.*exceeds|maximum prompt length|exceeded model token limit"
)
_BAD_ACCOUNT = re.compile(
    r"insufficient_quota|exceeded_current_quota|credit.balance|(spend|usage|key).limit.(exceeded|reached)"
    r"|(?<!thinking.)(?<!token.)budget(.has.been|.is|.limit)?.(exceeded|exhausted)"
    r"|specified (workspace )?api usage limits|api_key_invalid|incorrect api key"
    r"|token_limit_exceeded|monthly spending|credits are depleted|location is not supported"
)
_MODERATED = re.compile(r'moderat|flagged|content.(policy|filter)|"error_type":\s*"refusal"')
_WRONG_MODEL = re.compile(
    r"not a valid model|model_not_found|model \S+ not found|model not exist|thinking.level.*not supported"
    r"|does not support thinking"
)


class _ErrorMetadata(BaseModel):
    model_config = ConfigDict(defer_build=True)

    raw: object = None
    """What the provider behind OpenRouter answered."""


class _ErrorObject(BaseModel):
    """The usual shape of a reply's `error` field."""

    model_config = ConfigDict(defer_build=True)

    message: object = None
    metadata: _ErrorMetadata | None = None


def error_for(exchange: Exchange) -> LinkError:
    """Make the error for a response whose status is not 2xx."""
    status = exchange.status or 0
    body = _start_of_body(exchange)
    where = f" from {exchange.url}" if status in (404, 405) else ""
    message = f"HTTP {status}{where}: {describe_error(exchange.document.get('error') or body)}"
    if status == 429 and exchange.headers.get("x-should-retry") == "false":
        if _BAD_ACCOUNT.search(body.lower()):
            return AccountError(message)
        return PromptTooLongError(message)
    return classify(status, body, message, exchange.retry_after)


def classify(status: int, body: str, message: str, retry_after: float = 0) -> LinkError:
    """Choose the kind of error from an HTTP status and the words of its body, and give it `message`."""
    words = body.lower()
    if status in (400, 413, 422, 429) and _TOO_LONG.search(words):
        return PromptTooLongError(message)
    if "in_flight_budget_exhausted" in words or (status in (400, 403) and _MODERATED.search(words)):
        return TransientError(message, retry_after)
    if status in (401, 402) or (status in (400, 403, 429) and _BAD_ACCOUNT.search(words)):
        return AccountError(message)
    if status in (408, 429) or status >= 500:
        return TransientError(message, retry_after)
    if status in (400, 413, 422) and not _WRONG_MODEL.search(words):
        return BadRequestError(message)
    return UnavailableError(message)


def says_too_long(exchange: Exchange) -> bool:
    """Whether the response says that the prompt does not fit the model's context."""
    return bool(_TOO_LONG.search(_start_of_body(exchange).lower()))


def describe_error(error: object) -> str:
    """Put a reply's `error` field in one line. One with no message, or of another shape, is shown whole."""
    try:
        parsed = _ErrorObject.model_validate(error)
    except ValidationError:
        parsed = _ErrorObject()
    parts = [parsed.message, parsed.metadata.raw if parsed.metadata else None]
    description = ": ".join(str(part) for part in parts if part)
    return one_line(description or str(error), _LONGEST_DESCRIPTION)


def _start_of_body(exchange: Exchange) -> str:
    return clean_text(exchange.body[:_SEARCHED_BYTES])
