"""The shape of each role's reply, and the one strict way to read it."""

import json
import re
from collections import Counter
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from harness.config import problems
from harness.errors import MalformedError
from harness.text import one_line

MAX_CASES = 16
MAX_POINTS = 16
MAX_KNOBS = 8


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


def _at_most(limit: int) -> AfterValidator:
    def check(items: list[Any]) -> list[Any]:
        if len(items) > limit:
            raise ValueError(f"give at most {limit}")
        return items

    return AfterValidator(check)


# Validators and not constraints, since strict modes refuse minLength and maxItems.
Words = Annotated[str, AfterValidator(_not_blank)]
_Points = Annotated[list[Words], _at_most(MAX_POINTS)]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True)


class Evidence(Strict):
    kind: Literal["file", "measurement", "source", "argument"]
    ref: str
    text: Words


class Envelope(Strict):
    decision: str
    why: Words
    evidence: Annotated[list[Evidence], Field(min_length=1)]


class Edit(Strict):
    path: str
    old: str
    new: str


class RealChanges(NamedTuple):
    """What an agent did to its copy."""

    edits: list[Edit]
    deleted: list[str]


class Proposal(Envelope):
    decision: Literal["propose", "abstain"]
    edits: list[Edit] = []

    @model_validator(mode="after")
    def _edits_match_decision(self, info: ValidationInfo) -> Self:
        if info.context is not None:  # what an agent really changed counts, whatever it says
            if deleted := info.context.deleted:
                raise ValueError(f"{one_line(deleted[0])} was deleted; a proposal can only write text")
            if self.decision == "propose" and not info.context.edits:
                raise ValueError("no file was changed: make the change with your tools, or abstain")
            return self.model_copy(update={"edits": info.context.edits if self.decision == "propose" else []})
        if bool(self.edits) != (self.decision == "propose"):
            raise ValueError("edits: propose needs at least one, and abstain takes none")
        return self


class Knob(Strict):
    path: str
    old: Words
    value: Words
    low: FiniteFloat
    high: FiniteFloat


class Tuning(Envelope):
    decision: Literal["tune", "abstain"]
    knobs: Annotated[list[Knob], _at_most(MAX_KNOBS)] = []

    @model_validator(mode="after")
    def _knobs_match_decision(self) -> Self:
        if bool(self.knobs) != (self.decision == "tune"):
            raise ValueError("knobs: tune needs at least one, and abstain takes none")
        if any(knob.low >= knob.high for knob in self.knobs):
            raise ValueError("knobs: low must be below high")
        return self


class Advice(Envelope):
    decision: Literal["advise", "abstain"]
    advice: _Points = []

    @model_validator(mode="after")
    def _advice_matches_decision(self) -> Self:
        if bool(self.advice) != (self.decision == "advise"):
            raise ValueError("advice: advise needs at least one point, and abstain takes none")
        return self


class Dissection(Envelope):
    decision: Literal["direct", "abstain"]
    lessons: _Points = []
    directions: _Points = []

    @model_validator(mode="after")
    def _directions_differ(self) -> Self:
        if self.decision == "direct" and not 0 < len(set(self.directions)) == len(self.directions):
            raise ValueError("directions: direct needs at least one, and no two alike")
        return self


class Requisition(Envelope):
    decision: Literal["request", "skip"]


class Attack(Envelope):
    decision: Literal["kill", "survive"]
    cases: Annotated[list[str], _at_most(MAX_CASES)] = []


class Review(Envelope):
    decision: Literal["approve", "reject"]


class Prose(Strict):
    """The answer to a delegated task, which decides nothing."""

    text: str
    media_type: str | None = None
    """Set if `text` is an image in base64."""


CORE_ROLES = ("engineer", "falsifier", "reviewer")
"""Those that every run needs, in the order in which they are asked."""
ENVELOPES: dict[str, type[Envelope]] = {
    "engineer": Proposal,
    "falsifier": Attack,
    "reviewer": Review,
    "scout": Advice,
    "analyst": Advice,
    "dissector": Dissection,
    "combinator": Proposal,
    "tuner": Tuning,
    "operator": Requisition,
}

E = TypeVar("E", bound=Envelope | Prose)
_Decided = TypeVar("_Decided", bound=Envelope)


@cache
def strict_schema(shape: type[Envelope]) -> dict[str, Any]:
    """What OpenAI's and Anthropic's strict modes both take: every field required, no defaults."""
    schema = shape.model_json_schema()
    definitions = schema.pop("$defs")

    def tighten(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return tighten(definitions[node["$ref"].rpartition("/")[2]])
        node = {key: value for key, value in node.items() if key not in ("title", "default")}
        if "items" in node:
            node["items"] = tighten(node["items"])
        if "properties" in node:
            node["properties"] = {name: tighten(field) for name, field in node["properties"].items()}
            node["required"] = list(node["properties"])
        return node

    return {"title": schema["title"], **tighten(schema)}


def parse(shape: type[_Decided], reply: str, real: RealChanges | None = None) -> _Decided:
    """One leading think block and one enclosing fence are removed. Nothing else is repaired."""
    text = re.sub(r"\A\s*<think>.*?</think>", "", reply, flags=re.DOTALL).strip()
    if fenced := re.fullmatch(r"```[A-Za-z]*(.*)```", text, flags=re.DOTALL):
        text = fenced[1]
    try:
        envelope = shape.model_validate_json(text, context=real)
    except ValidationError as error:
        raise MalformedError(one_line("; ".join(problems(error)), 1000)) from error
    json.loads(text, object_pairs_hook=_refuse_repeats)
    return envelope


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    """Parsers let the last value win, which would turn two decisions into one."""
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise MalformedError(f"the key {repeated[0]!r} appears more than once")
