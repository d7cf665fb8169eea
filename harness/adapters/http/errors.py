"""Our name for a provider's error status."""

import re

from harness.adapters.http.exchange import Exchange, dig
from harness.errors import (
    AccountError,
    BadRequestError,
    LinkError,
    PromptTooLongError,
    TransientError,
    UnavailableError,
)
from harness.text import one_line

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


def refusal(exchange: Exchange) -> LinkError:
    status = exchange.status or 0
    body = exchange.body[:20_000].decode(errors="replace")
    where = f" from {exchange.url}" if status in (404, 405) else ""
    message = f"HTTP {status}{where}: {explain(exchange.document.get('error') or body)}"
    if status == 429 and exchange.headers.get("x-should-retry") == "false":
        return AccountError(message) if _BAD_ACCOUNT.search(body.lower()) else PromptTooLongError(message)
    return classify(status, body, message, exchange.retry_after)


def says_too_long(exchange: Exchange) -> bool:
    return bool(_TOO_LONG.search(exchange.body[:20_000].decode(errors="replace").lower()))


def classify(status: int, body: str, message: str, retry_after: float = 0) -> LinkError:
    said = body.lower()
    if status in (400, 413, 422, 429) and _TOO_LONG.search(said):
        return PromptTooLongError(message)
    if "in_flight_budget_exhausted" in said or (status in (400, 403) and _MODERATED.search(said)):
        return TransientError(message, retry_after)
    if status in (401, 402) or (status in (400, 403, 429) and _BAD_ACCOUNT.search(said)):
        return AccountError(message)
    if status in (408, 429) or status >= 500:
        return TransientError(message, retry_after)
    if status in (400, 413, 422) and not _WRONG_MODEL.search(said):
        return BadRequestError(message)
    return UnavailableError(message)


def explain(error: object) -> str:
    parts = [dig(error, "message"), dig(error, "metadata", "raw")]
    return one_line(": ".join(str(part) for part in parts if part) or str(error), 400)
