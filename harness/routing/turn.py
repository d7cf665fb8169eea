"""One turn of a call with tools, on its way down the chain.

The link that gave the last turn is tried first, and is sent the conversation so far. Any other link begins
anew, from the brief and a plain account of the work, since signed reasoning does not carry to another model.
A link that takes no tools gives the whole answer in one reply.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Generic, Self, cast

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.adapters.messages import ModelReply, ModelRequest, PastTurn, ToolSpec
from harness.adapters.protocol import LinkAdapter
from harness.contracts.brief import Brief
from harness.contracts.envelopes.base import AnswerT
from harness.errors import (
    BadRequestError,
    LinkError,
    MalformedError,
    PromptTooLongError,
    UnavailableError,
    UpstreamError,
)
from harness.routing.answer import RoleAnswer
from harness.routing.call import Accepted, CallState
from harness.workspace.changes import FileChanges

_TURNS_AFFORDED = 3


class TurnOutcome(BaseModel, Generic[AnswerT]):
    """How a turn ended. One of its last four fields is set. The journal stores it."""

    link: Link | None = None
    cost: int = 0
    """With its failed attempts, in nano-dollars."""
    call_cap: int = 0
    """The cap on the whole call, as it stood at this turn."""
    reply: ModelReply | None = None
    """The reply to a request with tools."""
    answer: RoleAnswer[AnswerT] | None = None
    """The whole answer of a link that takes no tools."""
    restart: str | None = None
    """Why the conversation cannot go on, so that the next turn must begin another."""
    out_of_money: str | None = None
    """How the turn's request would have passed the cap on the call."""


@cache
def _outcome_holding(envelope: type) -> type[TurnOutcome[Any]]:
    return TurnOutcome[envelope]  # type: ignore[valid-type]


class ConversationLostError(Exception):
    """A link will not take the conversation any further, though it may take a new one."""


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    """All that the agent's loop decides about its next turn."""

    number: int
    tools: Sequence[ToolSpec]
    link: Link | None
    """The link of the conversation so far. None if there is none."""
    turns: Sequence[PastTurn]
    opening: Callable[[Link], Brief]
    """Gives the brief that opens a link's conversation."""
    single_reply: Callable[[Link], Brief]
    """Gives the brief for a link that takes no tools."""
    changes: FileChanges
    """The work so far, to which an agent CLI's changes are added."""
    given_up: dict[Link, MalformedError]
    """The links that have kept giving malformed turns."""
    least_cap: int
    """The least cap on the call, if its route sets none."""
    spent_before_resume: int
    """What earlier processes spent on the call. The gate counts only this one's."""


@dataclass(kw_only=True)
class TurnCall(CallState[AnswerT]):
    """The state of one turn. Its `step` is that of the whole call, so that one cap covers every turn."""

    turn: TurnRequest
    was_sent: bool = False
    """Whether this process has made a request for it."""
    _caps: dict[Link, int] = field(default_factory=dict)
    _single_replies: dict[Link, CallState[AnswerT]] = field(default_factory=dict)

    @classmethod
    def within(cls, call: CallState[AnswerT], turn: TurnRequest) -> Self:
        route = call.route
        if turn.link in route.chain:
            # Moving to another link loses the conversation and its cache, so slowness is no reason to.
            chain = sorted(route.chain, key=lambda link: link != turn.link)
            route = replace(route, chain=tuple(chain), slow_seconds=math.inf)
        state = cls(
            contract=call.contract,
            route=route,
            brief=call.brief,
            step=call.step,
            author=call.author,
            can_wait=call.can_wait,
            is_replaceable=call.is_replaceable,
            has_work_to_lose=call.has_work_to_lose or turn.number > 1,
            longest_pause=call.longest_pause,
            turn=turn,
            turn_number=turn.number,
        )
        for link, error in turn.given_up.items():
            state.give_up(link, error)
        return state

    @cached_property
    def outcome_type(self) -> type[TurnOutcome[AnswerT]]:
        return _outcome_holding(cast(type, self.contract.envelope))

    async def prepare(self, link: Link, adapter: LinkAdapter) -> tuple[ModelRequest, int | None]:
        self.was_sent = True
        if not await adapter.takes_tools(link):
            if self.folder_to_write:
                raise UnavailableError("it takes no tools, so it cannot write files")
            request, cap = await self._single_reply(link).prepare(link, adapter)
            if self.turn.number > 1:
                cap = cap or self.turn.least_cap
            return self._for_link(link, request), cap and self._left_of(cap)

        assert self.key
        request = replace(
            self.request,
            messages=[replace(self.turn.opening(link), bundle="").as_message()],
            schema=None,
            tools=self.turn.tools,
            turns=self.turn.turns if self._continues(link) else (),
            session_id=f"{self.key.run_id}-{self.key.input_hash[:16]}-{self.step}"[:200],
        )
        cap = self.route.call_cap or self.turn.least_cap
        if not self.route.call_cap and not request.turns:
            cap = max(cap, _TURNS_AFFORDED * await adapter.quote(link, request))
        self._caps[link] = cap
        return self._for_link(link, request), self._left_of(cap)

    def read(self, link: Link, reply: ModelReply) -> AnswerT | None:
        if reply.turn and not reply.refusal:
            return None
        if reply.changes is not None:
            reply = replace(reply, changes={**self.turn.changes, **reply.changes})
        return self._single_reply(link).read(link, reply)

    def learn_from(self, link: Link, error: LinkError, reply: ModelReply | None) -> None:
        super().learn_from(link, error, reply)
        if isinstance(error, MalformedError):
            self._single_reply(link).learn_from(link, error, reply)

    def check_can_go_on(self, link: Link, error: LinkError) -> None:
        is_refused = isinstance(error, PromptTooLongError | BadRequestError | UpstreamError)
        if is_refused and not error.may_pass and self._continues(link):
            raise ConversationLostError(str(error))

    def outcome(self, accepted: Accepted[AnswerT]) -> TurnOutcome[AnswerT]:
        link = accepted.link
        turn = accepted.reply.turn
        if not turn:
            return self.outcome_type(link=link, answer=self._single_reply(link).answer(accepted))
        # A reply that was paid for before a crash has not been through `prepare`.
        cap = self.route.call_cap or max(self.turn.least_cap, _TURNS_AFFORDED * turn.reserved)
        return self.outcome_type(
            link=link, cost=self.lost + turn.cost, call_cap=self._caps.get(link, cap), reply=accepted.reply
        )

    def _continues(self, link: Link) -> bool:
        return link == self.turn.link and bool(self.turn.turns)

    def _left_of(self, cap: int) -> int:
        return max(cap - self.turn.spent_before_resume, 0)

    def _single_reply(self, link: Link) -> CallState[AnswerT]:
        if link not in self._single_replies:
            brief = self.turn.single_reply(link)
            self._single_replies[link] = CallState(
                contract=self.contract, route=self.route, brief=brief, step=self.step
            )
        return self._single_replies[link]
