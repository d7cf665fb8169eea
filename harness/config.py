"""Reading the files that users write, with errors that name the file and the field."""

import difflib
import tomllib
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from harness.errors import ConfigError

MAX_FILE_BYTES = 1_000_000

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Count = Annotated[int, Field(strict=True, gt=0, le=10**9)]
Seconds = Annotated[float, Field(strict=True, gt=0, le=10**7)]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Settings(BaseModel):
    """The base of every model that is read from a user's file. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; {suggest(str(key), cls.model_fields)}")
        return table


S = TypeVar("S", bound=Settings)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint for a misspelt word: the nearest choice, or else all of them."""
    known = sorted(choices)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"expected one of: {', '.join(known)}"


def read_text(path: Path) -> str:
    """Read a small UTF-8 file that the user wrote, or raise `ConfigError`."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def parse_toml(text: str, source: Path) -> dict[str, Any]:
    """Parse TOML. Numbers with a fraction become `Decimal`, since they may be money."""
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{source}: not valid TOML: {error}") from error


def validate(model: type[S], data: object, source: Path, field: str = "") -> S:
    """Check `data` against a model, or raise `ConfigError`. `field` is where in the file `data` stands."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise ConfigError("\n".join(f"{source}: {problem}" for problem in problems(error, field))) from error


def problems(error: ValidationError, inside: str = "") -> list[str]:
    """Describe a validation error, one line for each field. Values are left out, since one may be a key."""
    lines = []
    for problem in error.errors():
        field = inside + "".join(
            f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]
        )
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "list_type":
            message += ', in square brackets: ["like", "this"]'
        lines.append(f"{field.removeprefix('.')}: {message}" if field else message)
    return lines
