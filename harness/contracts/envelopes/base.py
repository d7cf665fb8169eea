"""What all envelopes share, and the one strict way to read one."""

import json
import re
from collections import Counter
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
)

from harness.config import problems
from harness.errors import MalformedError
from harness.text import one_line


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


def at_most(limit: int) -> AfterValidator:
    def check(items: list[Any]) -> list[Any]:
        if len(items) > limit:
            raise ValueError(f"give at most {limit}")
        return items

    return AfterValidator(check)


# Validators and not constraints, since strict modes refuse minLength and maxItems.
Words = Annotated[str, AfterValidator(_not_blank)]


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


class Prose(Strict):
    """The answer to a delegated task, which decides nothing."""

    text: str
    media_type: str | None = None
    """Set if `text` is an image in base64."""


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
