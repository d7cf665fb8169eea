"""What a role is told, and the check of its evidence against that."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.adapters.messages import AgentOptions, Attachment, FileBundle, Message, Text
from harness.contracts.envelopes.base import Envelope, Evidence
from harness.errors import MalformedError
from harness.files import File
from harness.text import digest, one_line
from harness.workspace.copy import Copy


@dataclass(frozen=True, kw_only=True)
class Brief:
    """What a role is told for one call, and what its answer may cite."""

    cached_prefix: str = ""
    """The text that many calls share. It goes first, so that prompt caches hit."""
    body: str
    attachments: Sequence[Attachment] = ()
    bundle: str = ""
    """The workspace's files as text, for a link that has no tools to read them with."""
    files: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each file that the text shows, in every version that it shows."""
    measurements: Mapping[str, str] = field(default_factory=dict)
    """Each measurement that the text shows, with its value."""
    agent: AgentOptions = field(default_factory=AgentOptions)
    subject: str | None = None
    """If set, a stored answer on the same subject still stands, even if the text has changed since."""
    validate: Callable[[Any, bool], object] | None = None
    """A further check, which may raise `MalformedError`. It is given the envelope, and whether that holds
    an agent's real changes."""

    def as_message(self, note: str = "") -> Message:
        """The brief as a user's message, with `note` at the end of its text."""
        texts = [FileBundle(self.bundle), Text(self.cached_prefix, cacheable=True), Text(self.body + note)]
        return Message("user", [*(part for part in texts if part.text), *self.attachments])

    def cited_by(self, envelope: Envelope) -> dict[str, str]:
        """The true value of each measurement that its evidence names."""
        return {
            item.ref: self.measurements[item.ref] for item in envelope.evidence if item.kind == "measurement"
        }

    def check_evidence(self, envelope: Envelope, changes: Mapping[str, File | None] | None = None) -> None:
        """An agent may also quote its workspace, as it found it or as it left it."""
        workspace = self.agent.workspace
        on_disk = [workspace.files if isinstance(workspace, Copy) else {}, changes or {}]
        faults = ((i, self._fault(evidence, on_disk)) for i, evidence in enumerate(envelope.evidence))
        if found := [f"evidence[{i}]: {fault}" for i, fault in faults if fault]:
            raise MalformedError(one_line("; ".join(found), 1000))

    def _fault(self, evidence: Evidence, on_disk: Sequence[Mapping[str, File | None]]) -> str | None:
        ref = evidence.ref
        if evidence.kind == "measurement" and ref not in self.measurements:
            return f"{ref!r} is not a measurement in the brief, which has {', '.join(self.measurements)}"
        if evidence.kind != "file":
            return None
        versions = [
            *self.files.get(ref, ()),
            *(file.text or "" for files in on_disk if (file := files.get(ref))),
        ]
        if not versions:
            return f"{ref!r} is not a file in the brief, which has {', '.join(self.files)}"
        if not any(_squeezed(evidence.text) in _squeezed(version) for version in versions):
            return f"the text is not in {ref}; file evidence is an exact quotation and nothing else"
        return None


def as_data(label: str, text: str) -> str:
    """Mark text as data. The tag depends on the text, so the text cannot contain its own closing tag."""
    tag = f"data-{digest(text)[:12]}"
    body = text.encode(errors="replace").decode().removesuffix("\n")
    return f"<{tag} {re.sub('[<>]', '_', one_line(label))}>\n{body}\n</{tag}>\n"


def _squeezed(text: str) -> str:
    return "".join(text.split())
