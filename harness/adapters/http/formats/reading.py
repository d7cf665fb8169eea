"""The base classes for reading a provider's response.

A response is read twice. Its billing is read leniently, since even a malformed reply is billed. Its content
is read through pydantic models, so that a wrong shape is an error and not an empty answer.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from harness.adapters.documents import MAX_NESTING, Document, dig, name_at
from harness.adapters.http.errors import error_for, inner_error
from harness.adapters.http.exchange import Exchange
from harness.adapters.messages import ModelReply
from harness.config import problems
from harness.errors import ContentRefusedError, EmptyReplyError, MalformedError, TransientError
from harness.ledger.accounts import Usage
from harness.spend.money import MAX_USD
from harness.spend.prices import Extras
from harness.text import one_line

STREAM_ENDED_EARLY = "the stream ended early"


class ResponseModel(BaseModel):
    """A part of a provider's JSON. Unknown fields are ignored, since providers keep adding them."""

    # A command uses few of the formats, so each model is built only when it is first needed.
    model_config = ConfigDict(defer_build=True)


@dataclass(frozen=True, kw_only=True)
class BillingInfo:
    """What a response says about its cost and origin. What it does not say is None."""

    usage: Usage | None = None
    model: str | None = None
    generation_id: str | None = None
    cost: Decimal | None = None
    """What the provider billed, in USD."""
    extras: Extras = field(default_factory=Extras)
    failed_before_output: bool = False
    """Whether the provider reported an error of its own before the model had written anything."""


class ReplyReader(ABC):
    """Reads the responses of an API that answers with one JSON object."""

    has_tools = False
    """Whether the request was our own and offered tools, so that its reply is read as a turn."""

    def with_tools(self) -> Self:
        """Return the same reader for a request that offered tools."""
        reader = copy(self)
        reader.has_tools = True
        return reader

    def read_billing(self, exchange: Exchange) -> BillingInfo:
        """Read what the response says of its cost. Never raises, since a garbled one must be settled too."""
        return self._read_billing(self._summary(exchange))

    def read_reply(self, exchange: Exchange) -> ModelReply:
        """Return the model's reply, or raise the `LinkError` that says why there is none."""
        if exchange.refused:
            raise error_for(exchange)
        if exchange.too_deep:
            raise TransientError(f"the reply is nested over the limit of {MAX_NESTING} deep")
        try:
            self._raise_inner_error(self._summary(exchange))
            return self._read_content(exchange)
        except ContentRefusedError as error:
            return refusal_reply(str(error))
        except ValidationError as error:
            problem = one_line(problems(error)[0])
            raise TransientError(f"the reply is not in this API's format: {problem}") from None

    def generation_id_in(self, event: Document) -> str | None:
        """Return the generation's id, if this event of a stream gives it."""
        return name_at(event, "id")

    def has_answer_text(self, event: Document) -> bool:
        """Whether this event of a stream holds a piece of the answer, which follows any thinking."""
        return False

    @abstractmethod
    def _read_billing(self, document: Document) -> BillingInfo:
        """Read usage and cost leniently. This must never raise."""

    @abstractmethod
    def _read_whole(self, document: Document) -> ModelReply:
        """Read a reply that came as one JSON object. A wrong shape raises pydantic's `ValidationError`."""

    def _summary(self, exchange: Exchange) -> Document:
        """Return the object that holds the response's billing and its `error`."""
        return exchange.document

    def _raise_inner_error(self, summary: Document) -> None:
        """Raise if a response with a 2xx status has something in its `error` field."""
        if summary.get("error") == STREAM_ENDED_EARLY:
            raise TransientError(STREAM_ENDED_EARLY)
        if summary.get("error"):
            raise inner_error(summary["error"])

    def _read_content(self, exchange: Exchange) -> ModelReply:
        return self._read_whole(exchange.document)


class StreamReplyReader(ReplyReader):
    """Reads the responses of an API that answers with one JSON object or with a stream of events."""

    @abstractmethod
    def _summarise_stream(self, events: list[Document]) -> Document:
        """Gather a stream's billing and its `error`, under the names that a whole reply gives them.

        A stream that ended early gives an error and no usage, since its counts are not final.
        This must never raise.
        """

    @abstractmethod
    def _read_stream(self, events: list[Document]) -> ModelReply:
        """Read a stream that ran to its end. A wrong shape raises pydantic's `ValidationError`."""

    def _summary(self, exchange: Exchange) -> Document:
        return exchange.document or self._summarise_stream(exchange.events)

    def _read_content(self, exchange: Exchange) -> ModelReply:
        if exchange.document:
            return self._read_whole(exchange.document)
        if exchange.garbled:
            raise TransientError("an event of the stream is not JSON, so a part of the reply may be missing")
        return self._read_stream(exchange.events)


def refusal_reply(reason: str) -> ModelReply:
    """Make the reply for a refusal, by the model or by a filter. Any text before it is no answer."""
    return ModelReply("", refusal=f"the model refused: {one_line(reason)}")


def text_reply(text: str, *, truncated: bool, calls_tools: bool) -> ModelReply:
    """Make the reply for a model's text, or raise if the model called a tool or wrote nothing."""
    if truncated:
        return ModelReply(text, truncated=True)
    if calls_tools:
        raise MalformedError("the reply is a tool call, and there are no tools")
    if not text.strip():
        raise EmptyReplyError("the reply is empty, or is not in this API's format")
    return ModelReply(text)


def billed_cost(usage: object) -> Decimal | None:
    """Return the USD that a `usage` object in OpenRouter's form says was billed, if it says."""
    cost = _dollars(dig(usage, "cost"))
    if cost is None or dig(usage, "is_byok") is not True:
        return cost
    # With the account's own key, `cost` is only the router's fee. Other calls repeat `cost` in this field.
    upstream_cost = _dollars(dig(usage, "cost_details", "upstream_inference_cost"))
    return None if upstream_cost is None else cost + upstream_cost


def _dollars(amount: object) -> Decimal | None:
    if isinstance(amount, bool) or not isinstance(amount, int | Decimal) or amount < 0:
        return None
    return min(Decimal(amount), Decimal(MAX_USD))
