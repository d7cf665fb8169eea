"""Base models for the JSON that a CLI writes: its output events, one to a line, and its settings files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictStr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticUseDefault

from harness.adapters.documents import MAX_COUNT, parse_json
from harness.ledger.accounts import Usage
from harness.text import clean_text, one_line

RawEvent = Mapping[str, Any]
"""One line of a CLI's output, parsed as a JSON object."""

CleanStr = Annotated[StrictStr, AfterValidator(clean_text)]
ShortName = Annotated[StrictStr, AfterValidator(one_line)]
"""A model's name or a session's id, made safe to print."""
TokenCount = Annotated[int, Field(strict=True, ge=0, le=MAX_COUNT)]
Truthy = Annotated[bool, BeforeValidator(bool)]
"""Whether a value of any type is set and is not empty."""


def parse_object(content: bytes) -> RawEvent | None:
    """Parse a JSON object. Returns None for anything else, and for one that is nested too deeply."""
    parsed = parse_json(content, float)
    return parsed if isinstance(parsed, dict) else None


class CliJson(BaseModel):
    """A JSON object that a CLI wrote. A field that is missing or has the wrong type takes its default.

    CLIs change their output often, and an odd token count must not cost an answer that is paid for.
    An answer that cannot be read is empty, which the runner reports as a failure.
    """

    # Most commands run no CLI, so a validator is built only when it is first used.
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls.model_validate(parse_object(content))

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Read a settings file. If there is no such file, every field has its default."""
        return cls.from_bytes(path.read_bytes()) if path.is_file() else cls()

    @model_validator(mode="before")
    @classmethod
    def _empty_unless_object(cls, value: object) -> object:
        return value if isinstance(value, Mapping) else {}

    @field_validator("*", mode="wrap")
    @classmethod
    def _default_if_invalid(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise PydanticUseDefault from None


class CliEvent(CliJson):
    """One kind of output event. A line that matches no subclass is ignored."""

    identified_by: ClassVar[Mapping[str, str]] = {}
    """The keys and values that mark a line as this kind. With none, every line matches."""

    @classmethod
    def matches(cls, event: RawEvent) -> bool:
        return all(event.get(key) == value for key, value in cls.identified_by.items())

    @classmethod
    def all_in(cls, events: Sequence[RawEvent]) -> list[Self]:
        """Every event of this kind, in order."""
        return [cls.model_validate(event) for event in events if cls.matches(event)]

    @classmethod
    def last_in(cls, events: Sequence[RawEvent]) -> Self | None:
        """The last event of this kind, or None if there is none."""
        for event in reversed(events):
            if cls.matches(event):
                return cls.model_validate(event)
        return None

    @classmethod
    def last_or_empty(cls, events: Sequence[RawEvent]) -> Self:
        """The last event of this kind. If there is none, one whose fields all have their defaults."""
        return cls.last_in(events) or cls()


class ErrorDetail(CliJson):
    """The `{"message": ...}` object in which several CLIs report an error."""

    message: CleanStr = ""


class PlainUsage(CliJson):
    """Token counts from a CLI that does not give cached input apart."""

    input_tokens: TokenCount = 0
    output_tokens: TokenCount = 0

    def to_usage(self) -> Usage | None:
        """Convert to the ledger's counts. None if no input was reported."""
        if not self.input_tokens:
            return None
        return Usage(input_tokens=self.input_tokens, output_tokens=self.output_tokens)
