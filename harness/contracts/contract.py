"""A role's contract: front matter for the policy, and prose that is its system prompt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, get_args

import yaml

from harness.adapters.messages import Mode
from harness.config import Count, Settings, Text, read_text, validate
from harness.contracts.envelopes.base import E, Envelope, Prose
from harness.contracts.envelopes.pair import PAIR_ENVELOPES
from harness.contracts.envelopes.research import ENVELOPES, Advice, Proposal, Tuning
from harness.errors import ConfigError
from harness.paths import SHIPPED


class Policy(Settings):
    decisions: list[Text] = []
    output: Literal["text", "image"] = "text"
    mode: Mode = "read"
    substitution: Literal["allowed", "once", "never"] = "allowed"
    independent_of: Text | None = None
    every: Count = 1


@dataclass(frozen=True)
class Contract(Generic[E]):
    role: str
    envelope: type[E]
    policy: Policy
    prose: str
    source: Path
    text: str

    @property
    def is_research(self) -> bool:
        return issubclass(self.envelope, Envelope) and self.role not in PAIR_ENVELOPES

    @property
    def proposes(self) -> bool:
        return issubclass(self.envelope, Proposal | Tuning)


def load_contract(role: str, folders: Sequence[Path]) -> Contract[Any]:
    """The first `<role>.md` in `folders`. A policy that it leaves out stays as shipped."""
    shipped = SHIPPED / "agents" / f"{role}.md"
    source = next((file for folder in folders if (file := folder / shipped.name).exists()), shipped)
    text = read_text(source)
    front, prose = _split(text, source)
    inherited = _split(read_text(shipped), shipped)[0] if shipped.exists() else {}
    policy = validate(Policy, inherited | front, source)
    shapes: list[type[Any]] = (
        [built_in] if (built_in := (ENVELOPES | PAIR_ENVELOPES).get(role)) else [Advice, Proposal, Prose]
    )
    if not (envelope := next((s for s in shapes if set(_decisions(s)) == set(policy.decisions)), None)):
        choices = ", or ".join(" and ".join(_decisions(shape)) or "none" for shape in shapes)
        raise ConfigError(f"{source}: decisions: the {role} must have {choices}")
    if policy.decisions and policy.output != "text":
        raise ConfigError(f"{source}: output: the {role} answers with an envelope, which is text")
    return Contract(role, envelope, policy, prose, source, text)


def _decisions(shape: type[Envelope | Prose]) -> tuple[str, ...]:
    return get_args(field.annotation) if (field := shape.model_fields.get("decision")) else ()


def _split(text: str, source: Path) -> tuple[dict[str, object], str]:
    parts = re.fullmatch(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", text, flags=re.DOTALL | re.MULTILINE)
    if not parts:
        raise ConfigError(f"{source}: a contract starts with front matter between two lines of ---")
    try:
        front = yaml.safe_load("\n" + parts[1]) or {}  # so that line numbers are those of the file
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ConfigError(f"{source}: the front matter is not valid YAML: {error}") from error
    if not isinstance(front, dict):
        raise ConfigError(f"{source}: the front matter must be lines of key: value")
    if not parts[2].strip():
        raise ConfigError(f"{source}: no prose follows the front matter, and it is the role's system prompt")
    return front, parts[2].strip()
