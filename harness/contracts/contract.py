"""Loading a role's contract from `agents/<role>.md`.

The file's YAML front matter is the role's policy, and the prose that follows is its system prompt.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, get_args

import yaml

from harness.adapters.messages import Mode
from harness.config import Count, Settings, Text, read_text, validate
from harness.contracts.envelopes.base import AnswerT, Envelope, Prose
from harness.contracts.envelopes.pair import PAIR_ENVELOPES
from harness.contracts.envelopes.research import ENVELOPES, Advice, Proposal, Tuning
from harness.errors import ConfigError
from harness.paths import SHIPPED

_FRONT_MATTER_AND_PROSE = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
# A role that the user adds may advise, propose, or answer in prose.
_CUSTOM_ROLE_ENVELOPES = (Advice, Proposal, Prose)

ToolName = Literal["read", "edit", "run", "evaluate", "finish"]


class Policy(Settings):
    """A contract's front matter: the rules for calling the role."""

    decisions: list[Text] = []
    """What the role may decide. These select its envelope, and a role with none answers in prose."""
    output: Literal["text", "image"] = "text"
    mode: Mode = "read"
    """Whether the role only reads files, also writes them, or searches the web."""
    tools: list[ToolName] = []
    """What the role may use on a link that takes tools. It then always has `finish`."""
    substitution: Literal["allowed", "once", "never"] = "allowed"
    """Whether the role's chain may fall back to a different model."""
    independent_of: Text | None = None
    """An earlier role. This role's model must come from another vendor than that role's."""
    every: Count = 1
    """For an optional role, the number of generations from one turn to the next."""


@dataclass(frozen=True, kw_only=True)
class Contract(Generic[AnswerT]):
    """A role's system prompt, its policy, and the type of its answer."""

    role: str
    envelope: type[AnswerT]
    policy: Policy
    system_prompt: str
    source: Path
    text: str
    """The whole file, of which a run keeps a copy."""

    @property
    def hashed_prompt(self) -> str:
        """The part of the system prompt by which the journal knows a call: all before "# With tools".

        That last section only advises, so an answer that was paid for without it still stands.
        """
        return self.system_prompt.partition("\n\n# With tools\n")[0]

    @property
    def is_research(self) -> bool:
        """Whether the role can take part in a research run."""
        return issubclass(self.envelope, Envelope) and self.role not in PAIR_ENVELOPES

    @property
    def proposes(self) -> bool:
        """Whether the role's answers become candidates."""
        return issubclass(self.envelope, Proposal | Tuning)


def load_contract(role: str, folders: Sequence[Path]) -> Contract[Any]:
    """Load the first `<role>.md` in `folders`, or else the shipped one.

    A setting that the file's front matter leaves out keeps its shipped value.
    """
    shipped = SHIPPED / "agents" / f"{role}.md"
    overrides = (folder / shipped.name for folder in folders)
    source = next((file for file in overrides if file.exists()), shipped)
    text = read_text(source)
    front_matter, prose = _split_front_matter(text, source)
    policy = validate(Policy, _shipped_front_matter(shipped) | front_matter, source)
    envelope = _envelope_for(role, policy, source)
    if policy.decisions and policy.output != "text":
        raise ConfigError(f"{source}: output: the {role} answers with an envelope, which is text")
    return Contract(
        role=role, envelope=envelope, policy=policy, system_prompt=prose, source=source, text=text
    )


def _shipped_front_matter(shipped: Path) -> dict[str, object]:
    if not shipped.exists():
        return {}
    front_matter, _ = _split_front_matter(read_text(shipped), shipped)
    return front_matter


def _envelope_for(role: str, policy: Policy, source: Path) -> type[Envelope | Prose]:
    """Find the envelope whose decisions are those of the policy. A built-in role has only one to match."""
    built_in = (ENVELOPES | PAIR_ENVELOPES).get(role)
    options: Sequence[type[Envelope | Prose]] = [built_in] if built_in else _CUSTOM_ROLE_ENVELOPES
    for envelope in options:
        if set(_decisions_of(envelope)) == set(policy.decisions):
            return envelope
    choices = ", or ".join(" and ".join(_decisions_of(envelope)) or "none" for envelope in options)
    raise ConfigError(f"{source}: decisions: the {role} must have {choices}")


def _decisions_of(envelope: type[Envelope | Prose]) -> tuple[str, ...]:
    field = envelope.model_fields.get("decision")
    return get_args(field.annotation) if field else ()


def _split_front_matter(text: str, source: Path) -> tuple[dict[str, object], str]:
    """Return a contract's parsed front matter and its prose."""
    parts = _FRONT_MATTER_AND_PROSE.fullmatch(text)
    if not parts:
        raise ConfigError(f"{source}: a contract starts with front matter between two lines of ---")
    try:
        front_matter = yaml.safe_load("\n" + parts[1]) or {}  # so that line numbers are those of the file
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ConfigError(f"{source}: the front matter is not valid YAML: {error}") from error
    if not isinstance(front_matter, dict):
        raise ConfigError(f"{source}: the front matter must be lines of key: value")
    prose = parts[2].strip()
    if not prose:
        raise ConfigError(f"{source}: no prose follows the front matter, and it is the role's system prompt")
    return front_matter, prose
