"""The `finish` tool: reading the answer that ends a call, from its arguments or from plain text."""

import os
from dataclasses import dataclass, replace
from functools import cache
from typing import Generic

from pydantic import ValidationError

from harness.adapters.links import Link
from harness.adapters.messages import ModelReply, ToolSpec
from harness.agent.tools import Toolbox
from harness.config import problems
from harness.contracts.envelopes.base import AnswerT, Envelope, Prose, Strict, Words, parse, strict_schema
from harness.errors import MalformedError
from harness.routing.answer import RoleAnswer, make_answer, read_envelope
from harness.routing.call import CallState
from harness.text import one_line

FINISH = "finish"
# The fields in which a single reply gives its changes.
_CHANGE_FIELDS = ("edits", "deleted")


class _Text(Strict):
    text: Words


@cache
def finish_spec(envelope: type[Envelope | Prose], can_edit: bool) -> ToolSpec:
    """Describe `finish`, whose arguments are the role's envelope."""
    if not issubclass(envelope, Envelope):
        parameters = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
        return ToolSpec(FINISH, "End the call, with `text` as your answer.", parameters)
    properties = strict_schema(envelope)["properties"]
    kept = {name: field for name, field in properties.items() if not (can_edit and name in _CHANGE_FIELDS)}
    description = "End the call. The arguments are the JSON object that your instructions describe."
    if len(kept) < len(properties):
        description += " List no edits: your changes are taken from the copy."
    return ToolSpec(FINISH, description, {"type": "object", "properties": kept, "required": list(kept)})


@dataclass(frozen=True)
class AnswerReader(Generic[AnswerT]):
    """Checks a role's answer against its brief, its copy and its evaluations."""

    call: CallState[AnswerT]
    toolbox: Toolbox

    def from_arguments(self, link: Link, reply: ModelReply, arguments: str) -> RoleAnswer[AnswerT]:
        """Read the arguments of a call of `finish`, or raise `MalformedError`."""
        if not issubclass(self.call.contract.envelope, Envelope):
            try:
                arguments = _Text.model_validate_json(arguments).text
            except ValidationError as error:
                raise MalformedError("; ".join(problems(error))) from error
        return self.from_text(link, replace(reply, text=arguments))

    def from_text(self, link: Link, reply: ModelReply) -> RoleAnswer[AnswerT]:
        """Read a reply that called no tool, or raise `MalformedError`."""
        if not reply.text.strip():
            raise MalformedError("it is empty")
        contract = self.call.contract
        brief = self.call.brief
        brief = replace(brief, measurements={**brief.measurements, **self.toolbox.measurements})
        if "edit" in self.toolbox.names and self._takes_copy(reply.text):
            reply = replace(reply, changes=self.toolbox.copy.changes, not_taken=self.toolbox.not_taken)
        return make_answer(contract, brief, link, reply, read_envelope(contract, brief, reply))

    def _takes_copy(self, text: str) -> bool:
        """Whether the answer's changes are the copy's. A role that left the copy alone may list its own.

        Raises `MalformedError` if the answer lists a change that taking the copy's would lose.
        """
        envelope_type = self.call.contract.envelope
        if not issubclass(envelope_type, Envelope):
            return True
        try:
            envelope = parse(envelope_type, text)
        except MalformedError:
            return True
        edits = getattr(envelope, "edits", [])
        deleted = getattr(envelope, "deleted", [])
        changes = self.toolbox.copy.changes
        if not changes:
            return not (edits or deleted)
        for edit in edits:
            file = changes.get(edit.path)
            if not file or edit.new not in (file.text or ""):
                path = one_line(edit.path)
                raise MalformedError(f"your edit of {path} is not in the copy: make it with the edit tool")
        for path in deleted:
            if os.path.normpath(path) in self.toolbox.copy.as_it_stands().files:
                raise MalformedError(f"{one_line(path)} is still in the copy: delete it with a command")
        return True
