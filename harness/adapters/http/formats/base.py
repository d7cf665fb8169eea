"""The description of an API format, and of the limits that its requests are held to."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.adapters.documents import Document
from harness.adapters.http.formats.reading import ReplyReader
from harness.adapters.links import Provider
from harness.adapters.messages import PastTurn
from harness.errors import UnavailableError
from harness.spend.prices import TokenCeiling


@dataclass(frozen=True)
class RequestLimits:
    """The limits that a request is held to."""

    output_limit: int
    """The most tokens in a reply."""
    may_search: bool = False

    def require_search(self) -> None:
        """Raise `UnavailableError` unless the request may search the web."""
        if not self.may_search:
            raise UnavailableError("web search is allowed only in web mode")


@dataclass(frozen=True, kw_only=True)
class CappedRequest:
    """What a request asks for, once its limits are set."""

    model: str
    ceiling: TokenCeiling
    """The most that the request can use."""
    effort: object = None
    """The reasoning effort, as the request gives it."""
    lowered_from: int | None = None
    """The output limit that the request came with, if that was over ours."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ApiFormat:
    """All that is needed to meter requests in one format. Paths are below the provider's base URL."""

    paid_paths: re.Pattern[str]
    """The paths that run a model."""
    token_count_paths: re.Pattern[str] | None = None
    """The paths that only count a prompt's tokens, which costs nothing."""
    cap_request: Callable[[str, Document, RequestLimits, Provider], CappedRequest]
    """Takes a path and a body, and sets in the body the limits that bound its cost.

    Raises `UnavailableError` if no limit can.
    """
    reader: ReplyReader
    append_turns: Callable[[Document, Sequence[PastTurn]], list[Document]]
    """Adds a conversation's turns to one of our own bodies, and returns what it added.

    That is done after `cap_request`, which would otherwise search the whole history at every turn.
    """
    is_added_event: Callable[[Document, object], bool] | None = None
    """Takes a client's own body and an event, and tells whether only `cap_request` asked for that event."""
