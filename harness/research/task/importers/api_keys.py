"""Removing API keys from an imported task.

Other tools take keys in their configs, which a candidate could read. An evaluator has no network here, so
it has no use for a key.
"""

import re
from collections.abc import Mapping

from harness.files import File

_KEY_IN_YAML = re.compile(rb"(?i)(api_key[\"']?\s*:\s*[\"']?)[\w.-]{12,}")


def redact_config_file(path: str, file: File) -> File:
    """Return a YAML file with the value of each `api_key` replaced. Any other file is unchanged."""
    if not path.endswith((".yaml", ".yml")):
        return file
    return File(_KEY_IN_YAML.sub(rb"\1removed", file.content))


def redact_arguments(arguments: Mapping[str, object]) -> dict[str, object]:
    """Return an evaluator's arguments with the value of each `*api_key` replaced."""
    return {
        name: "removed" if name.lower().endswith("api_key") else value for name, value in arguments.items()
    }
