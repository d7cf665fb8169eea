"""Finding, loading and comparing another tool's config files."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ValidationError, model_validator

from harness.config import problems, read_text
from harness.errors import ConfigError

YamlDocument = dict[str, Any]
"""A YAML file's top-level mapping, before validation."""


class ConfigSection(BaseModel):
    """The keys that we use from one table of a config.

    Other keys are ignored, since they are for the tool's own search and models. A null counts as unset.
    """

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        return {key: value for key, value in table.items() if value is not None}

    @classmethod
    def read(cls, table: object, source: Path) -> Self:
        """Validate `table`. Errors name the file `source`."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise config_error(source, error) from error


def config_error(source: Path, error: ValidationError) -> ConfigError:
    """Turn a validation error into one that names the file and the key on each line."""
    return ConfigError("\n".join(f"{source}: {problem}" for problem in problems(error)))


def find_configs(folder: Path, *, stem: str, known_keys: Collection[str]) -> dict[Path, YamlDocument]:
    """Load the YAML files that have any of a tool's top-level keys.

    The search stops at the first of these to give a file: `stem`.yaml, names that start with `stem`, any
    YAML file in the folder, and those in a config folder.
    """
    for pattern in (f"{stem}.y*ml", f"{stem}*.y*ml", "*.y*ml", "config*/*.y*ml"):
        configs = {}
        for file in sorted(filter(Path.is_file, folder.glob(pattern))):
            try:
                document = _load_yaml(file)
            except ConfigError:
                if file.name.startswith(stem):
                    raise
                continue  # the file may be the evaluator's data
            if isinstance(document, dict) and any(key in document for key in known_keys):
                configs[file] = document
        if configs:
            return configs
    return {}


def require_agreement(settings_by_file: Mapping[Path, Mapping[str, object]], advice: str) -> None:
    """Refuse files that differ in any of these settings, since nothing says which file the user means."""
    (first_file, first), *others = settings_by_file.items()
    for other_file, other in others:
        differing = [key for key in {**first, **other} if first.get(key) != other.get(key)]
        if differing:
            raise ConfigError(
                f"{first_file} and {other_file.name} disagree on {', '.join(differing)}: {advice}"
            )


def _load_yaml(file: Path) -> object:
    try:
        return yaml.safe_load(read_text(file))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        # PyYAML's own message quotes the line, which may hold an API key.
        mark = getattr(error, "problem_mark", None)
        location = f" at line {mark.line + 1}" if mark else ""
        raise ConfigError(f"{file}: not valid YAML{location}") from None
