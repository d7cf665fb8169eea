"""The Chat Completions wire format, which OpenRouter and OpenAI-compatible servers share."""

import re
from decimal import Decimal
from typing import Any

from harness.adapters.base import Link, Query, Reply
from harness.adapters.metered import Receipt
from harness.adapters.transport import Exchange
from harness.errors import (
    AccountError,
    BadRequestError,
    LinkError,
    MalformedError,
    PromptTooLongError,
    TransientError,
    UnavailableError,
)
from harness.ledger.accounts import Usage
from harness.spend.money import MAX_USD
from harness.text import one_line

PATH = "/chat/completions"

_MAX_TOKENS = 10**9
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|prompt is too long|request too large for"
    r"|input token count.*exceeds"
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|exceeded_current_quota|credit.balance|(spend|usage|key).limit.(exceeded|reached)"
    r"|(?<!thinking.)(?<!token.)budget(.has.been|.is|.limit)?.(exceeded|exhausted)"
)
_MODERATED = re.compile(r"moderat|flagged|content.(policy|filter)")
_UNKNOWN_MODEL = re.compile(r"not a valid model|model_not_found|model \S+ not found")


def request(link: Link, query: Query, *, structured: bool = True, mark_cache: bool = False) -> dict[str, Any]:
    brief: object = query.stable + query.fresh
    if mark_cache and query.stable:
        brief = [
            {"type": "text", "text": query.stable, "cache_control": {"type": "ephemeral"}},
            {"type": "text", "text": query.fresh},
        ]
    messages = [{"role": "system", "content": query.system}, {"role": "user", "content": brief}]
    body: dict[str, Any] = {"model": link.model, "messages": messages}
    if structured:
        schema = {"name": query.schema["title"], "strict": True, "schema": query.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def dig(document: object, *path: str | int) -> Any:
    """The value at `path`, or None where the document has another shape."""
    for key in path:
        if isinstance(document, dict):
            document = document.get(key)
        elif isinstance(document, list) and isinstance(key, int) and key < len(document):
            document = document[key]
        else:
            return None
    return document


def receipt(exchange: Exchange) -> Receipt:
    usage = exchange.document.get("usage")
    model, generation = (_name(exchange.document.get(key)) for key in ("model", "id"))
    cost = _dollars(dig(usage, "cost"))
    if cost is not None and dig(usage, "is_byok") is True:
        # `cost` is then only the router's fee. Other calls repeat their own cost in this field.
        upstream = _dollars(dig(usage, "cost_details", "upstream_inference_cost"))
        cost = None if upstream is None else cost + upstream
    return Receipt(_usage(usage), cost, model, generation or _name(exchange.headers.get("x-generation-id")))


def reply(exchange: Exchange) -> Reply:
    if exchange.refused:
        raise refusal(exchange)
    choice = dig(exchange.document, "choices", 0)
    text, finish = dig(choice, "message", "content"), dig(choice, "finish_reason")
    if error := exchange.document.get("error") or dig(choice, "error"):
        raise TransientError(f"an error inside a 200: {_explain(error)}")
    if declined := dig(choice, "message", "refusal"):
        raise TransientError(f"the model refused: {one_line(str(declined))}")
    if finish in ("error", "content_filter"):
        raise TransientError(f"the reply ended with {finish}")
    if finish == "length":
        return Reply(text if isinstance(text, str) else "", truncated=True)
    if dig(choice, "message", "tool_calls"):
        raise MalformedError("the reply is a tool call, and there are no tools")
    if not isinstance(text, str) or not text.strip():
        raise TransientError("the reply is empty" if choice else "the reply is not a chat completion")
    return Reply(text, truncated=False)


def refusal(exchange: Exchange) -> LinkError:
    """Our name for an error status."""
    status, body = exchange.status or 0, exchange.body[:20_000].decode(errors="replace")
    message, said = f"HTTP {status}: {_explain(exchange.document.get('error') or body)}", body.lower()
    if status in (400, 413, 422, 429) and _TOO_LONG.search(said):
        return PromptTooLongError(message)
    if "in_flight_budget_exhausted" in said or (status in (400, 403) and _MODERATED.search(said)):
        return TransientError(message, exchange.retry_after)
    if status in (401, 402) or (status in (400, 403, 429) and _NO_CREDIT.search(said)):
        return AccountError(message)
    if status in (408, 429) or status >= 500:
        return TransientError(message, exchange.retry_after)
    if status in (400, 413, 422) and not _UNKNOWN_MODEL.search(said):
        return BadRequestError(message)
    return UnavailableError(message)


def _explain(error: object) -> str:
    parts = [dig(error, "message"), dig(error, "metadata", "raw")]
    return one_line(": ".join(str(part) for part in parts if part) or str(error), 400)


def _usage(usage: object) -> Usage | None:
    prompt, completion, total = (
        _tokens(usage, f"{kind}_tokens") for kind in ("prompt", "completion", "total")
    )
    if not prompt or completion is None:  # no prompt is empty, so a zero means "not counted"
        return None
    read, written = (
        _tokens(usage, "prompt_tokens_details", f"{k}_tokens") for k in ("cached", "cache_write")
    )
    # xAI leaves reasoning out of completion_tokens, but not out of the total.
    return Usage(prompt, max(completion, (total or 0) - prompt), read or 0, written or 0)


def _tokens(usage: object, *path: str) -> int | None:
    count = dig(usage, *path)
    return count if type(count) is int and 0 <= count <= _MAX_TOKENS else None


def _dollars(amount: Any) -> Decimal | None:
    return Decimal(min(amount, MAX_USD)) if type(amount) in (int, Decimal) and amount >= 0 else None


def _name(value: object) -> str | None:
    return one_line(value) if isinstance(value, str) and value else None
