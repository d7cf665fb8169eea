"""What every wire format must tell the gate, and the rules that they share."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from decimal import Decimal

from harness.adapters.http.errors import explain, refusal
from harness.adapters.http.exchange import MAX_NESTING, Document, Exchange, dig
from harness.adapters.links import Provider
from harness.adapters.messages import ModelReply
from harness.errors import MalformedError, TransientError, UnavailableError
from harness.ledger.accounts import Usage
from harness.spend.prices import Extras, TokenCeiling
from harness.text import one_line

MAX_SEARCHES = 3


@dataclass(frozen=True)
class RequestLimits:
    """What a request is held to."""

    output_limit: int
    may_search: bool = False

    def require_search(self) -> None:
        if not self.may_search:
            raise UnavailableError("web search is allowed only in web mode")


@dataclass(frozen=True)
class CappedRequest:
    """What a request asks for, now that its limits are set."""

    model: str
    demand: TokenCeiling
    effort: object = None
    lowered_from: int | None = None
    """The output limit that it came with, if that was over ours."""


@dataclass(frozen=True)
class ParsedReply:
    """What a reply says about itself."""

    usage: Usage | None = None
    model: str | None = None
    generation_id: str | None = None
    cost: Decimal | None = None
    extras: Extras = field(default_factory=Extras)


class ReplyReader(ABC):
    def receipt(self, exchange: Exchange) -> ParsedReply:
        """Never raises: a garbled reply must still be settled."""
        return self._receipt(self._whole(exchange))

    def reply(self, exchange: Exchange) -> ModelReply:
        if exchange.refused:
            raise refusal(exchange)
        if exchange.too_deep:
            raise TransientError(f"the reply is nested over the limit of {MAX_NESTING} deep")
        if error := (document := self._whole(exchange)).get("error"):
            raise TransientError(f"an error inside a 200: {explain(error)}")
        return self._reply(document)

    def _whole(self, exchange: Exchange) -> Document:
        return exchange.document

    @abstractmethod
    def _receipt(self, document: Document) -> ParsedReply: ...

    @abstractmethod
    def _reply(self, document: Document) -> ModelReply: ...


class ApiFormat(ReplyReader):
    paid: re.Pattern[str]
    """Paths, below the provider's base URL."""
    counting: re.Pattern[str] | None = None

    @abstractmethod
    def bound(self, path: str, body: Document, terms: RequestLimits, provider: Provider) -> CappedRequest:
        """Set in `body` the limits that bound its cost. Raises `UnavailableError` if none can."""

    def hidden_from(self, body: Document, event: object) -> bool:
        """Whether this event is there only because `bound` asked for it. `body` is as the client sent it."""
        return False

    def _whole(self, exchange: Exchange) -> Document:
        return exchange.document or self._fold(exchange.events)

    @abstractmethod
    def _fold(self, events: list[Document]) -> Document:
        """A stream as the document that it would have been. It has usage only if that is final."""


def unbounded(what: str) -> UnavailableError:
    return UnavailableError(
        f"{one_line(what)} has a cost that cannot be bounded, so the request was not sent"
    )


def refuse_fields(body: Document, *names: str) -> None:
    for name in names:
        if body.get(name) not in (None, False):
            raise unbounded(name)


def require_among(body: Document, name: str, *allowed: str) -> None:
    if body.get(name) not in (None, *allowed):
        raise unbounded(f"{name} = {body[name]!r}")


def model_of(body: Document) -> str:
    if not isinstance(model := body.get("model"), str) or not model or one_line(model) != model:
        raise UnavailableError("the request names no model")
    return model


def whole_number(body: Document, name: str) -> int | None:
    """None if it is not set. Some servers take 0 or -1 to mean that."""
    if (number := body.get(name)) is not None and type(number) is not int:
        raise UnavailableError(f"{name} must be a whole number")
    return number if number and number > 0 else None


def clamp(body: Document, name: str, limit: int) -> int | None:
    """Set it to at most `limit`. Gives what it was, if it had to be lowered."""
    asked = whole_number(body, name)
    body[name] = min(asked or limit, limit)
    return asked if asked and asked > limit else None


def table_at(body: Document, name: str) -> Document:
    """The object under that name, put there if there is none."""
    if not isinstance(table := body.get(name) or {}, dict):
        raise UnavailableError(f"{name} must be an object")
    body[name] = table
    return table


def tools_in(body: object) -> list[Document]:
    tools = dig(body, "tools") or []
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise UnavailableError("tools must be a list of objects")
    return tools


def text_reply(text: str, *, truncated: bool, calls_tools: bool) -> ModelReply:
    if truncated:
        return ModelReply(text, truncated=True)
    if calls_tools:
        raise MalformedError("the reply is a tool call, and there are no tools")
    if not text.strip():
        raise TransientError("the reply is empty, or is not in this API's format")
    return ModelReply(text)
