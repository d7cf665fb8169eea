"""A brief: what a role is told for one call. An answer's evidence is checked against it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.adapters.agent_options import AgentOptions
from harness.adapters.messages import Attachment, FileBundle, Message, Text
from harness.contracts.envelopes.base import MAX_ERROR_CHARACTERS, Envelope, Evidence
from harness.errors import MalformedError
from harness.files import File
from harness.text import clean_text, digest, one_line
from harness.workspace.copy import Copy

_TAG_DIGITS = 12


@dataclass(frozen=True, kw_only=True)
class Brief:
    """What a role is told for one call, and what its answer may cite."""

    cached_prefix: str = ""
    """The text that many calls share. It goes first, so that prompt caches hit."""
    body: str
    """The text that is particular to this call."""
    attachments: Sequence[Attachment] = ()
    bundle: str = ""
    """The workspace's files as text, for a link that has no tools to read them with."""
    overview: str = ""
    """What a link with our tools is told of the workspace, in place of `bundle`."""
    files: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each file that the text shows, in every version that it shows."""
    measurements: Mapping[str, str] = field(default_factory=dict)
    """Each measurement that the text shows, with its value."""
    agent: AgentOptions = field(default_factory=AgentOptions)
    subject: str | None = None
    """If set, the journal knows the call by this and not by its text. A stored answer on the same subject
    then still stands, even if the text has changed since."""
    validate: Callable[[Any, bool], object] | None = None
    """A further check, which may raise `MalformedError`. It is given the envelope, and whether that holds
    an agent's real changes."""
    marks_evidence: bool = False
    """Whether evidence that is not found is marked on the answer. Otherwise it makes the reply malformed,
    which suits a caller that has no judge and no report to show the mark to."""

    def as_message(self, note: str = "") -> Message:
        """The brief as a user's message, with `note` at the end of its text."""
        texts = [FileBundle(self.bundle), Text(self.cached_prefix, cacheable=True), Text(self.body + note)]
        return Message("user", [*(part for part in texts if part.text), *self.attachments])

    def cited_by(self, envelope: Envelope) -> dict[str, str]:
        """Return the true value of each measurement that the envelope's evidence names, if it has one."""
        names = [evidence.ref for evidence in envelope.evidence if evidence.kind == "measurement"]
        return {name: self.measurements[name] for name in names if name in self.measurements}

    def evidence_problems(
        self, envelope: Envelope, changes: Mapping[str, File | None] | None = None
    ) -> dict[int, str]:
        """Say, by index, which items of evidence cite a measurement or quote text that was not shown.

        An agent may also quote its workspace, either as it was at first or after the agent's `changes`.
        """
        problems = (self._problem_with(evidence, changes or {}) for evidence in envelope.evidence)
        return {index: one_line(problem) for index, problem in enumerate(problems) if problem}

    def check_evidence(self, envelope: Envelope, changes: Mapping[str, File | None] | None = None) -> None:
        """Raise `MalformedError` if some evidence is not found, unless this brief only marks that."""
        if not self.marks_evidence and (problems := self.evidence_problems(envelope, changes)):
            advice = "A file's evidence is an exact quotation and nothing else"
            known = f"The brief's measurements: {', '.join(self.measurements) or 'none'}"
            text = f"{'; '.join(list_problems(problems))}. {advice}. {known}"
            raise MalformedError(one_line(text, MAX_ERROR_CHARACTERS))

    def _problem_with(self, evidence: Evidence, changes: Mapping[str, File | None]) -> str | None:
        ref = evidence.ref
        if evidence.kind == "measurement" and ref not in self.measurements:
            return f"the brief has no measurement named {ref!r}"
        if evidence.kind != "file":
            return None
        versions = self._versions_of(ref, changes)
        if not versions:
            return f"the brief has no file named {ref!r}"
        quotation = _without_whitespace(evidence.text)
        if not any(quotation in _without_whitespace(version) for version in versions):
            return f"the text is not in {ref}"
        return None

    def _versions_of(self, path: str, changes: Mapping[str, File | None]) -> list[str]:
        """Every text of one file that the role may have seen."""
        versions = list(self.files.get(path, ()))
        workspace = self.agent.workspace
        if isinstance(workspace, Copy) and path in workspace.files:
            versions.append(workspace.files[path].text or "")
        if changed_file := changes.get(path):
            versions.append(changed_file.text or "")
        return versions


def list_problems(evidence_problems: Mapping[int, str]) -> list[str]:
    """Write each problem as a line that names its item of evidence."""
    return [f"evidence[{index}]: {problem}" for index, problem in evidence_problems.items()]


def as_data(label: str, text: str) -> str:
    """Wrap text in a labelled tag, which tells a model that the text is data and not instructions.

    The tag's name holds a hash of the text, so the text cannot contain its own closing tag.
    """
    tag = f"data-{digest(text)[:_TAG_DIGITS]}"
    safe_label = re.sub("[<>]", "_", one_line(label))
    # A diff or a listing can hold a file's name, which need not be valid UTF-8.
    body = clean_text(text).removesuffix("\n")
    return f"<{tag} {safe_label}>\n{body}\n</{tag}>\n"


def _without_whitespace(text: str) -> str:
    return "".join(text.split())
