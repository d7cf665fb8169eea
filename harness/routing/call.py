"""One call to one role: its request, how a reply is validated, and what has gone wrong so far."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Generic, cast

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.adapters.messages import Mode, ModelReply, ModelRequest
from harness.contracts.brief import Brief, as_data
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import AnswerT, Edit, Envelope, Prose, RealChanges, parse, strict_schema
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
from harness.files import File
from harness.ledger.journal import PaidReply, StepKey
from harness.routing.cool_down import CoolDown
from harness.routing.policies import independent
from harness.routing.table import Route
from harness.templates import render
from harness.text import clean_text, clip, one_line
from harness.workspace.changes import IgnoredChanges
from harness.workspace.folder_state import FolderState

_LONGEST_ECHO = 20_000


class RoleAnswer(BaseModel, Generic[AnswerT]):
    """A role's valid answer. The journal stores it, so its fields are a stored format."""

    role: str
    envelope: AnswerT
    link: Link
    """The link that answered."""
    model: str | None
    """The provider's own name for the model that answered, if it gave one."""
    continued: bool = False
    """Whether an agent CLI went on from its earlier session."""
    changed: list[str] = []
    """The files that changed during the call, if it wrote in a folder of the user's."""
    not_taken: IgnoredChanges = {}
    measured: dict[str, str] = {}
    """The true value of each measurement that its evidence names."""


@cache
def _answer_holding(envelope: type) -> type[RoleAnswer[Any]]:
    return RoleAnswer[envelope]  # type: ignore[valid-type]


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
    failures: list[Failure] = field(default_factory=list)
    folder_before: FolderState | None = None
    """The user's own folder as the call found it, if the call may write there."""
    can_wait: bool = False
    """Whether the call may wait for links that are away."""
    has_waited: bool = False
    is_judging: bool = False
    """Whether it is asked about another role's work, which has been paid for."""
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

    def request_for(self, link: Link) -> ModelRequest:
        """The request to send next. After a malformed reply, it asks that link for a correction."""
        request = self._corrections.get(link, self.request)
        if link in self.ignored_upstreams:
            return replace(request, ignored_upstreams=self.ignored_upstreams[link])
        return request

    @property
    def answer_type(self) -> type[RoleAnswer[AnswerT]]:
        return _answer_holding(cast(type, self.contract.envelope))

    async def changed_files(self) -> list[str]:
        """The files in the user's own folder that have changed since the call began."""
        return await asyncio.to_thread(self.folder_before.changed) if self.folder_before else []

    def allows(self, link: Link) -> bool:
        """Whether the link is independent of the author."""
        return self.author is None or independent(link, self.author)

    def read(self, reply: ModelReply) -> AnswerT:
        """Return the reply's envelope, or raise `MalformedError` or `ContentRefusedError`."""
        if reply.refusal:
            raise ContentRefusedError(reply.refusal)
        if reply.truncated:
            limit = f"{self.route.max_output_tokens:,} tokens (max_output_tokens), or the model's own"
            raise MalformedError(f"the reply was truncated at the limit of {limit}")
        envelope_type = self.contract.envelope
        if not issubclass(envelope_type, Envelope):
            return cast(AnswerT, Prose(text=clean_text(reply.text), media_type=reply.media_type))
        real_changes = None if reply.changes is None else _as_real(reply.changes)
        envelope = parse(envelope_type, reply.text, real_changes)
        self.brief.check_evidence(envelope, reply.changes)
        if self.brief.validate:
            self.brief.validate(envelope, real_changes is not None)
        return cast(AnswerT, envelope)

    def answer(
        self, link: Link, reply: ModelReply, envelope: AnswerT, changed: Sequence[str] = ()
    ) -> RoleAnswer[AnswerT]:
        return self.answer_type(
            role=self.contract.role,
            envelope=envelope,
            link=link,
            model=reply.model,
            continued=reply.continued,
            changed=list(changed),
            not_taken=reply.not_taken,
            measured=self.brief.cited_by(envelope) if isinstance(envelope, Envelope) else {},
        )

    def replay(self, paid: Sequence[PaidReply]) -> RoleAnswer[AnswerT] | None:
        """Read the replies that were paid for before a crash, as that process would have."""
        links = {str(link): link for link in self.route.chain if self.allows(link)}
        for name, stored in paid:
            if not (link := links.get(name)):
                continue
            reply = ModelReply.from_json(stored)
            try:
                return self.answer(link, reply, self.read(reply))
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

        If another link has refused or answered badly, only a judge waits. An author has no work to lose yet.
        """
        errors = self.last_errors.values()
        is_turned_down = any(isinstance(error, MalformedError | ContentRefusedError) for error in errors)
        return self.can_wait and bool(self.links_away) and (self.is_judging or not is_turned_down)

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


def _as_real(changes: Mapping[str, File | None]) -> RealChanges:
    real = RealChanges([], [])
    for path, file in sorted(changes.items()):
        if file is None:
            real.deleted.append(path)
        elif file.text is None or not path.isprintable():
            raise MalformedError(f"{one_line(path)} is no longer text, and only text can be taken")
        else:
            real.edits.append(Edit(path=path, old="", new=file.text))
    return real
