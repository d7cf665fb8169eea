"""Finding the user's secrets in text, and taking them out."""

import os
import re
from collections.abc import Iterable, Mapping

SHORTEST_REAL_KEY = 8
"""The fewest characters that count as a key. A placeholder such as "none" also occurs in ordinary text."""
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|NOTIFY_URL")


def secrets_among(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables whose names suggest a secret, such as `*_KEY` or `*_TOKEN`."""
    return named(variables, filter(_SECRET_NAME.search, variables))


def named(variables: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """The variables with these names, except those too short to be a real key."""
    return {name: variables[name] for name in names if len(variables.get(name, "")) >= SHORTEST_REAL_KEY}


def held_in(content: bytes, secrets: Mapping[str, str]) -> str | None:
    """The name of a secret whose value occurs in `content`, if there is one."""
    return next((name for name, value in secrets.items() if os.fsencode(value) in content), None)


def redacted(text: str, secrets: Mapping[str, str]) -> str:
    """The text with each secret's value replaced by its name in brackets."""
    for name, value in secrets.items():
        text = text.replace(value, f"[{name}]")
    return text
