"""One call to one role: its request, how a reply is validated, and what has gone wrong so far."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic

from harness.adapters.links import Link
from harness.adapters.messages import Mode, ModelReply, ModelRequest
from harness.adapters.protocol import LinkAdapter
from harness.contracts.brief import Brief, as_data
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import AnswerT, Envelope, strict_schema
from harness.errors import (
    ContentRefusedError,
    Failure,
    FailureKind,
    HarnessError,
    LinkError,
    MalformedError,
    NoValidAnswerError,
    RequestRefusedError,
    UnavailableError,
    UpstreamError,
    exhausted,
)
from harness.ledger.journal import PaidReply, StepKey
from harness.routing.answer import RoleAnswer, make_answer, read_envelope
from harness.routing.cool_down import CoolDown
from harness.routing.policies import independent
from harness.routing.table import Route
from harness.templates import render
from harness.text import clip
from harness.workspace.folder_state import FolderState

_LONGEST_ECHO = 20_000


@dataclass(frozen=True)
class Accepted(Generic[AnswerT]):
    """A reply that ends the walk down a chain."""

    link: Link
    reply: ModelReply
    envelope: AnswerT | None
    """None for a turn with tools, which the agent's loop reads."""
    changed: Sequence[str] = ()
    """The files that changed in the user's own folder."""


def mode_of(contract: Contract[Any], route: Route) -> Mode:
    """The access mode of a call: the contract's, or read-only if the route names a different one."""
    return contract.policy.mode if route.mode in (None, contract.policy.mode) else "read"


@dataclass(kw_only=True)
class CallState(Generic[AnswerT]):
    """One call on its way down a chain."""

    contract: Contract[AnswerT]
    route: Route
    brief: Brief
    step: str
    author: Link | None = None
    """The link that this call must be independent of."""
    key: StepKey | None = None
    turn_number: int | None = None
    failures: list[Failure] = field(default_factory=list)
    folder_before: FolderState | None = None
    """The user's own folder as the call found it, if the call may write there."""
    can_wait: bool = False
    """Whether the call may wait for links that are away."""
    is_replaceable: Callable[[], bool] = lambda: False
    """Says whether another role could do its work now, as one engineer can for another."""
    has_waited: bool = False
    has_work_to_lose: bool = False
    """Whether it follows work that has been paid for: another role's, or its own earlier turns."""
    longest_pause: float = math.inf
    """The longest Retry-After that is slept through before the chain moves on."""
    last_errors: dict[Link, LinkError] = field(default_factory=dict)
    """Why each link last failed or was rested."""
    given_up: set[Link] = field(default_factory=set)
    """The links that it would be no use to ask again."""
    malformed_replies: Counter[Link] = field(default_factory=Counter)
    """How many each link has given, before a resume too."""
    cool_down: CoolDown = field(default_factory=CoolDown)
    deferred_links: dict[Link, int] = field(default_factory=dict)
    """Links that were put off while their breaker is open, with the attempts that each has left."""
    ignored_upstreams: dict[Link, list[str]] = field(default_factory=dict)
    """For each link, the hosts behind it that have refused this call."""
    lost: int = 0
    """What its failed attempts have cost."""
    _corrections: dict[Link, ModelRequest] = field(default_factory=dict)

    @cached_property
    def request(self) -> ModelRequest:
        """The request that each link is sent first."""
        envelope = self.contract.envelope
        return ModelRequest(
            system=self.contract.system_prompt,
            messages=[self.brief.as_message()],
            schema=strict_schema(envelope) if issubclass(envelope, Envelope) else None,
            max_output_tokens=self.route.max_output_tokens,
            timeout_seconds=self.route.timeout_seconds,
            stall_seconds=self.route.stall_seconds,
            mode=mode_of(self.contract, self.route),
            wants_image=self.contract.policy.output == "image",
            agent=self.brief.agent,
        )

    @property
    def folder_to_write(self) -> Path | None:
        """The user's own folder, if the call is to change files there."""
        workspace = self.brief.agent.workspace
        return workspace if self.request.mode == "write" and isinstance(workspace, Path) else None

    async def prepare(self, link: Link, adapter: LinkAdapter) -> tuple[ModelRequest, int | None]:
        """The request to send next, and the cap on the call."""
        return self.request_for(link), self.route.call_cap

    def request_for(self, link: Link) -> ModelRequest:
        """The request for a single reply. After a malformed one, it asks that link for a correction."""
        return self._for_link(link, self._corrections.get(link, self.request))

    def _for_link(self, link: Link, request: ModelRequest) -> ModelRequest:
        if link in self.ignored_upstreams:
            return replace(request, ignored_upstreams=self.ignored_upstreams[link])
        return request

    async def changed_files(self) -> list[str]:
        """The files in the user's own folder that have changed since the call began."""
        return await asyncio.to_thread(self.folder_before.changed) if self.folder_before else []

    def allows(self, link: Link) -> bool:
        """Whether the link is independent of the author."""
        return self.author is None or independent(link, self.author)

    def read(self, link: Link, reply: ModelReply) -> AnswerT | None:
        """Return the reply's envelope, or raise `MalformedError` or `ContentRefusedError`."""
        if reply.refusal:
            raise ContentRefusedError(reply.refusal)
        if reply.truncated:
            limit = f"{self.route.max_output_tokens:,} tokens (max_output_tokens), or the model's own"
            raise MalformedError(f"the reply was truncated at the limit of {limit}")
        return read_envelope(self.contract, self.brief, reply)

    def answer(self, accepted: Accepted[AnswerT]) -> RoleAnswer[AnswerT]:
        assert accepted.envelope is not None
        return make_answer(
            self.contract, self.brief, accepted.link, accepted.reply, accepted.envelope, accepted.changed
        )

    def check_can_go_on(self, link: Link, error: LinkError) -> None:
        """Raise if this failure must end the walk down the chain. For a single reply, none does."""

    def replay(self, paid: Sequence[PaidReply]) -> Accepted[AnswerT] | None:
        """Read the replies that were paid for before a crash, as that process would have."""
        links = {str(link): link for link in self.route.chain if self.allows(link)}
        for name, stored in paid:
            if not (link := links.get(name)):
                continue
            reply = ModelReply.from_json(stored)
            try:
                return Accepted(link, reply, self.read(link, reply))
            except (MalformedError, ContentRefusedError) as error:
                self.learn_from(link, error, reply)
                self.failures.append(Failure(name, self.malformed_replies[link] or 1, error.kind, str(error)))
        return None

    def learn_from(self, link: Link, error: LinkError, reply: ModelReply | None) -> None:
        """Note a failed attempt, and what it changes about the link's next request."""
        self.last_errors[link] = error
        match error:
            case MalformedError():
                self.malformed_replies[link] += 1
                self._ask_for_correction(link, reply, error)
            case UpstreamError():
                self.ignored_upstreams.setdefault(link, []).append(error.upstream)
            case ContentRefusedError():
                self.given_up.add(link)

    def give_up(self, link: Link, error: MalformedError) -> None:
        """Leave out a link whose malformed replies are on the record already."""
        self.given_up.add(link)
        self.last_errors[link] = error
        self.failures.append(Failure(str(link), 0, error.kind, str(error)))

    @property
    def links_away(self) -> list[Link]:
        """The links whose fault may pass, in the chain's order."""
        failed = (link for link in self.route.chain if link in self.last_errors)
        return [link for link in failed if self.last_errors[link].may_pass and link not in self.given_up]

    @property
    def links_in_doubt(self) -> list[Link]:
        """The links whose fault is one that usually lasts, but that providers also give by mistake."""
        return [
            link
            for link, error in self.last_errors.items()
            if isinstance(error, UpstreamError)
            or (isinstance(error, UnavailableError) and error.http_status in (403, 404))
        ]

    @property
    def is_worth_waiting(self) -> bool:
        """Whether to wait for the links that are away.

        If another link has refused or answered badly, or another role can do the work, only a call with work
        to lose waits.
        """
        errors = self.last_errors.values()
        is_turned_down = any(isinstance(error, MalformedError | ContentRefusedError) for error in errors)
        needs_answer = self.has_work_to_lose or not (is_turned_down or self.is_replaceable())
        return self.can_wait and bool(self.links_away) and needs_answer

    @property
    def latest_failures(self) -> list[Failure]:
        """The last failure of each link."""
        return list({failure.link: failure for failure in self.failures}.values())

    def no_answer_error(self, message: str) -> HarnessError:
        """The error for a call that has no link left. `message` is for when none turned the request down."""
        role = self.contract.role
        if any(failure.kind == FailureKind.MALFORMED for failure in self.failures):
            return NoValidAnswerError(f"no link gave a valid answer for {role}", self.failures)
        errors = self.last_errors.values()
        if any(
            isinstance(error, ContentRefusedError | UpstreamError) and not error.may_pass for error in errors
        ):
            return RequestRefusedError(f"the request for {role} was refused", self.failures)
        return exhausted(message, self.failures)

    def _ask_for_correction(self, link: Link, reply: ModelReply | None, error: MalformedError) -> None:
        """Make the link's next request show its malformed reply and the error."""
        note = render(
            "routing",
            "correction.j2",
            error=str(error),
            truncated=bool(reply and reply.truncated),
            last_reply=as_data("your last reply", clip(reply.text, _LONGEST_ECHO)) if reply else "",
            wants_json=self.request.schema is not None,
            had_changes=bool(reply and reply.changes),
        )
        self._corrections[link] = replace(
            self.request,
            messages=[self.brief.as_message(note)],
            agent=replace(self.request.agent, follow_up=None),
        )
