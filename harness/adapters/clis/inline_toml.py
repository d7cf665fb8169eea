"""Writing the TOML values that Codex and Kimi take as settings."""

import json


def inline_toml(value: object) -> str:
    """Write a string, number, boolean or dict as one inline TOML value."""
    if isinstance(value, dict):
        pairs = [f"{key} = {inline_toml(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    return json.dumps(value, ensure_ascii=False)
