"""A role's contract: front matter for the policy, and prose that is its system prompt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, get_args

import yaml

from harness.config import Settings, Text, read_text, validate
from harness.contracts.envelopes import E
from harness.errors import ConfigError
from harness.workspace import SHIPPED

Mode = Literal["read", "write", "web"]


class Policy(Settings):
    decisions: list[Text]
    mode: Mode = "read"
    substitution: Literal["allowed", "never"] = "allowed"
    independent_of: Text | None = None


@dataclass(frozen=True)
class Contract(Generic[E]):
    role: str
    envelope: type[E]
    policy: Policy
    prose: str
    source: Path
    text: str


def load_contract(role: str, envelope: type[E], folders: Sequence[Path]) -> Contract[E]:
    """The first `<role>.md` in `folders`. A policy that it leaves out stays as shipped."""
    shipped = SHIPPED / "agents" / f"{role}.md"
    source = next((file for folder in folders if (file := folder / shipped.name).exists()), shipped)
    text = read_text(source)
    front, prose = _split(text, source)
    policy = validate(Policy, _split(read_text(shipped), shipped)[0] | front, source)
    decisions = get_args(envelope.model_fields["decision"].annotation)
    if set(policy.decisions) != set(decisions):
        raise ConfigError(f"{source}: decisions: the {role} must have {' and '.join(decisions)}")
    return Contract(role, envelope, policy, prose, source, text)


def _split(text: str, source: Path) -> tuple[dict[str, object], str]:
    parts = re.fullmatch(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", text, flags=re.DOTALL | re.MULTILINE)
    if not parts:
        raise ConfigError(f"{source}: a contract starts with front matter between two lines of ---")
    try:
        front = yaml.safe_load("\n" + parts[1])  # so that line numbers are those of the file
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ConfigError(f"{source}: the front matter is not valid YAML: {error}") from error
    if not isinstance(front, dict):
        raise ConfigError(f"{source}: the front matter must be lines of key: value")
    if not parts[2].strip():
        raise ConfigError(f"{source}: no prose follows the front matter, and it is the role's system prompt")
    return front, parts[2].strip()
