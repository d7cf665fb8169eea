"""What all envelopes share: their base classes, their JSON schema, and the strict parser.

An envelope's class name is its schema's title, and so is sent to providers. Docstrings are not sent.
"""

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

MAX_ERROR_CHARACTERS = 1000
"""The longest error message that a model is shown for its malformed reply."""

_THINK_BLOCK = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_CODE_FENCE = re.compile(r"```[A-Za-z]*(.*)```", re.DOTALL)

JsonSchema = dict[str, Any]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


def at_most(limit: int) -> AfterValidator:
    """A validator that refuses a list of more than `limit` items."""

    def check(items: list[object]) -> list[object]:
        if len(items) > limit:
            raise ValueError(f"give at most {limit}")
        return items

    return AfterValidator(check)


# This and `at_most` are validators and not constraints, since strict modes refuse minLength and maxItems.
Words = Annotated[str, AfterValidator(_not_blank)]


class Strict(BaseModel):
    """The base of every part of an answer: immutable, with no unknown keys and no coercion of types."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True)


class Evidence(Strict):
    """One piece of support for a decision. Files and measurements are checked against the brief."""

    kind: Literal["file", "measurement", "source", "argument"]
    ref: str
    """The file's path, the measurement's name, or the source."""
    text: Words
    """For a file, an exact quotation."""


class Envelope(Strict):
    """A role's answer: a decision, the reason for it, and the evidence."""

    decision: str
    why: Words
    evidence: Annotated[list[Evidence], Field(min_length=1)]


class Edit(Strict):
    """A replacement of text in one file."""

    path: str
    old: str
    """Text that occurs exactly once in the file. If it is empty, `new` is the whole file."""
    new: str


class RealChanges(NamedTuple):
    """What an agent really did to its copy of the files, which counts in place of what it says it did."""

    edits: list[Edit]
    deleted: list[str]


class Prose(Strict):
    """A free-text answer with no decision, as for a delegated task."""

    text: str
    media_type: str | None = None
    """Set if `text` is an image in base64."""


AnswerT = TypeVar("AnswerT", bound=Envelope | Prose)
_EnvelopeT = TypeVar("_EnvelopeT", bound=Envelope)


@cache
def strict_schema(shape: type[Envelope]) -> JsonSchema:
    """Return an envelope's JSON schema, in the form that OpenAI's and Anthropic's strict modes both take.

    Every field is required, and there are no defaults and no references.
    """
    schema = shape.model_json_schema()
    definitions = schema.pop("$defs")
    return {"title": schema["title"], **_make_strict(schema, definitions)}


def _make_strict(node: JsonSchema, definitions: dict[str, JsonSchema]) -> JsonSchema:
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        return _make_strict(definitions[name], definitions)
    strict = {key: value for key, value in node.items() if key not in ("title", "default")}
    if "items" in node:
        strict["items"] = _make_strict(node["items"], definitions)
    if "properties" in node:
        # An object's description is its class's docstring, which is written for programmers.
        strict.pop("description", None)
        properties = {name: _make_strict(field, definitions) for name, field in node["properties"].items()}
        strict["properties"] = properties
        strict["required"] = list(properties)
    return strict


def parse(shape: type[_EnvelopeT], reply: str, real: RealChanges | None = None) -> _EnvelopeT:
    """Read a model's reply as an envelope, or raise `MalformedError`.

    One leading think block and one enclosing code fence are removed. Nothing else is repaired. If the reply
    is an agent's, its real changes reach the envelope's validators as their context.
    """
    text = _THINK_BLOCK.sub("", reply).strip()
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1]
    try:
        envelope = shape.model_validate_json(text, context=real)
    except ValidationError as error:
        raise MalformedError(one_line("; ".join(problems(error)), MAX_ERROR_CHARACTERS)) from error
    json.loads(text, object_pairs_hook=_refuse_repeated_keys)
    return envelope


def _refuse_repeated_keys(pairs: list[tuple[str, object]]) -> None:
    """Refuse an object that repeats a key. Parsers let the last value win, and so hide a second decision."""
    counts = Counter(key for key, _ in pairs)
    for key, count in counts.items():
        if count > 1:
            raise MalformedError(f"the key {key!r} appears more than once")
