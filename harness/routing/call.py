"""One question to one role: what is sent, how it is read, and what has gone wrong so far."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Generic, cast

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.adapters.messages import Mode, ModelReply, ModelRequest
from harness.contracts.brief import Brief, as_data
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import E, Edit, Envelope, Prose, RealChanges, parse, strict_schema
from harness.errors import Failure, MalformedError
from harness.files import File
from harness.ledger.journal import PaidReply, StepKey
from harness.routing.policies import independent
from harness.routing.table import Route
from harness.text import clip, one_line
from harness.workspace.copy import IgnoredChanges
from harness.workspace.folder_state import FolderState

_LONGEST_ECHO = 20_000


class RoleAnswer(BaseModel, Generic[E]):
    role: str
    envelope: E
    link: Link
    """The one that answered."""
    model: str | None
    """Its own name for what answered. None if that is unknown."""
    continued: bool = False
    changed: list[str] = []
    """The files that changed meanwhile, if it wrote in a folder of the user's."""
    not_taken: IgnoredChanges = {}
    measured: dict[str, str] = {}
    """The true value of each measurement that its evidence names."""


@cache
def _answer_holding(envelope: type) -> type[RoleAnswer[Any]]:
    return RoleAnswer[envelope]  # type: ignore[valid-type]


def mode_of(contract: Contract[Any], route: Route) -> Mode:
    """The route's is a ceiling on the contract's, and reading is all that two modes share."""
    return contract.policy.mode if route.mode in (None, contract.policy.mode) else "read"


@dataclass
class CallState(Generic[E]):
    contract: Contract[E]
    route: Route
    brief: Brief
    step: str
    author: Link | None
    """The link that this call must be independent of."""
    failures: list[Failure] = field(default_factory=list)
    key: StepKey | None = None
    survey: FolderState | None = None
    refused_before: dict[Link, list[ModelRequest]] = field(default_factory=dict)
    """For each malformed reply from before a resume, the query that follows from it."""
    put_off: dict[Link, int] = field(default_factory=dict)
    """Resting links, with the attempts that they still have as a last resort."""

    @cached_property
    def query(self) -> ModelRequest:
        shape = self.contract.envelope
        route = self.route
        brief = self.brief
        return ModelRequest(
            self.contract.prose,
            brief.stable,
            brief.fresh,
            strict_schema(shape) if issubclass(shape, Envelope) else None,
            route.max_output_tokens,
            route.timeout_seconds,
            route.stall_seconds,
            mode_of(self.contract, route),
            brief.workspace,
            brief.attachments,
            wants_image=self.contract.policy.output == "image",
            bundle=brief.bundle,
            conversation=brief.conversation,
            follow_up=brief.follow_up,
        )

    @property
    def shape(self) -> type[RoleAnswer[E]]:
        return _answer_holding(cast(type, self.contract.envelope))

    async def changed_files(self) -> list[str]:
        return await asyncio.to_thread(self.survey.changed) if self.survey else []

    def allows(self, link: Link) -> bool:
        return self.author is None or independent(link, self.author)

    def read(self, reply: ModelReply) -> E:
        if reply.truncated:
            limit = f"{self.route.max_output_tokens:,} tokens (max_output_tokens), or the model's own"
            raise MalformedError(f"the reply was truncated at the limit of {limit}")
        if not issubclass(shape := self.contract.envelope, Envelope):
            return cast(
                E, Prose(text=reply.text.encode(errors="replace").decode(), media_type=reply.media_type)
            )
        envelope = parse(shape, reply.text, None if reply.changes is None else _as_real(reply.changes))
        self.brief.check_evidence(envelope, reply.changes)
        if self.brief.validate:
            self.brief.validate(envelope, reply.changes is not None)
        return cast(E, envelope)

    def answer(
        self, link: Link, reply: ModelReply, envelope: E, changed: Sequence[str] = ()
    ) -> RoleAnswer[E]:
        return self.shape(
            role=self.contract.role,
            envelope=envelope,
            link=link,
            model=reply.model,
            continued=reply.continued,
            changed=list(changed),
            not_taken=reply.not_taken,
            measured=self.brief.cited_by(envelope) if isinstance(envelope, Envelope) else {},
        )

    def replay(self, bought: Sequence[PaidReply]) -> RoleAnswer[E] | None:
        """Read what an earlier process paid for, as that process would have."""
        links = {str(link): link for link in self.route.chain if self.allows(link)}
        for link, reply in (
            (links[name], ModelReply.from_json(text)) for name, text in bought if name in links
        ):
            try:
                return self.answer(link, reply, self.read(reply))
            except MalformedError as error:
                self.refused_before.setdefault(link, []).append(self.corrected(reply, error))
                self.failures.append(
                    Failure(str(link), len(self.refused_before[link]), error.kind, str(error))
                )
        return None

    def corrected(self, reply: ModelReply | None, error: MalformedError) -> ModelRequest:
        query = self.query
        note = f"\n# Your last reply was refused\n\nThe error: {error}\n\n"
        if reply and reply.truncated:
            note += "Think less, and give a much shorter answer.\n"
        else:
            note += as_data("your last reply", clip(reply.text, _LONGEST_ECHO)) if reply else ""
            note += f"Answer again with the whole {'JSON object' if query.schema else 'answer'}, corrected.\n"
        if reply and reply.changes:
            note += "The files are as they were at first, so make your changes again.\n"
        return replace(query, fresh=query.fresh + note, follow_up=None)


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
