"""Finding and loading another tool's YAML files, and choosing among several."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ValidationError, model_validator

from harness.config import problems, read_text
from harness.errors import ConfigError


class Section(BaseModel):
    """The keys that we use of a config's table. The rest are for the tool's own search and models."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, table: Any) -> Any:
        return {k: v for k, v in table.items() if v is not None} if isinstance(table, dict) else table

    @classmethod
    def read(cls, table: object, source: Path) -> Self:
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise ConfigError("\n".join(f"{source}: {problem}" for problem in problems(error))) from error


def load_yaml(file: Path) -> object:
    try:
        return yaml.safe_load(read_text(file))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        # Its own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        raise ConfigError(f"{file}: not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None


def without_api_keys(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """An evaluator's arguments, which a candidate could read. With no network, it has no use for a key."""
    return {name: "removed" if name.lower().endswith("api_key") else v for name, v in arguments.items()}


def find_configs(folder: Path, stem: str, keys: Collection[str]) -> dict[Path, dict[str, Any]]:
    """The YAML files that have any of a tool's keys: `stem`.yaml, else those named like it, else any."""
    for pattern in (f"{stem}.y*ml", f"{stem}*.y*ml", "*.y*ml", "config*/*.y*ml"):
        found = {}
        for file in sorted(filter(Path.is_file, folder.glob(pattern))):
            try:
                document = load_yaml(file)
            except ConfigError:
                if file.name.startswith(stem):
                    raise
                continue  # it may be the evaluator's data
            if isinstance(document, dict) and any(key in document for key in keys):
                found[file] = document
        if found:
            return found
    return {}


def require_agreement(settings: Mapping[Path, Mapping[str, object]], advice: str) -> None:
    """Refuses files that differ in a key that we use, since nothing says which of them the user means."""
    (first, expected), *others = settings.items()
    for other, found in others:
        if keys := [key for key in {**expected, **found} if expected.get(key) != found.get(key)]:
            raise ConfigError(f"{first} and {other.name} disagree on {', '.join(keys)}: {advice}")
