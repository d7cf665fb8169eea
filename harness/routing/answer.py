"""A role's valid answer, and reading one from a model's reply."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Generic, cast

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.adapters.messages import ModelReply
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import AnswerT, Edit, Envelope, Prose, RealChanges, parse
from harness.errors import MalformedError
from harness.files import File
from harness.text import one_line
from harness.workspace.changes import IgnoredChanges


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
    in_turns: bool = False
    """Whether it came from a link that had our tools."""
    from_copy: bool = False
    """Whether its changes were taken from the copy that it worked in."""
    measured: dict[str, str] = {}
    """The true value of each measurement that its evidence names."""
    evidence_problems: dict[int, str] = {}
    """Why an item of its evidence was not found, by the item's index."""


@cache
def _answer_holding(envelope: type) -> type[RoleAnswer[Any]]:
    return RoleAnswer[envelope]  # type: ignore[valid-type]


def answer_type(contract: Contract[AnswerT]) -> type[RoleAnswer[AnswerT]]:
    return _answer_holding(cast(type, contract.envelope))


def read_envelope(contract: Contract[AnswerT], brief: Brief, reply: ModelReply) -> AnswerT:
    """Return the envelope in a reply's text, or raise `MalformedError`."""
    envelope_type = contract.envelope
    if not issubclass(envelope_type, Envelope):
        return cast(AnswerT, Prose(text=reply.text, media_type=reply.media_type))
    real_changes = None if reply.changes is None else as_real_changes(reply.changes)
    envelope = parse(envelope_type, reply.text, real_changes)
    brief.check_evidence(envelope, reply.changes)
    if brief.validate:
        brief.validate(envelope, real_changes is not None)
    return cast(AnswerT, envelope)


def make_answer(
    contract: Contract[AnswerT],
    brief: Brief,
    link: Link,
    reply: ModelReply,
    envelope: AnswerT,
    changed: Sequence[str] = (),
) -> RoleAnswer[AnswerT]:
    problems = brief.evidence_problems(envelope, reply.changes) if isinstance(envelope, Envelope) else {}
    return answer_type(contract)(
        role=contract.role,
        envelope=envelope,
        link=link,
        model=reply.model,
        continued=reply.continued,
        changed=list(changed),
        not_taken=reply.not_taken,
        from_copy=reply.changes is not None,
        measured=brief.cited_by(envelope) if isinstance(envelope, Envelope) else {},
        evidence_problems=problems,
    )


def as_real_changes(changes: Mapping[str, File | None]) -> RealChanges:
    """Write an agent's changes as edits. Raises `MalformedError` if a file is no longer text."""
    real = RealChanges([], [])
    for path, file in sorted(changes.items()):
        if file is None:
            real.deleted.append(path)
        elif file.text is None or not path.isprintable():
            raise MalformedError(f"{one_line(path)} is no longer text, and only text can be taken")
        else:
            real.edits.append(Edit(path=path, old="", new=file.text))
    return real
