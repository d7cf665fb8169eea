"""Finding the user's secrets in text, and taking them out."""

import os
import re
from collections.abc import Iterable, Mapping

SHORTEST_REAL_KEY = 8
"""A placeholder such as "none" is no secret, and ordinary text may hold it too."""
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|NOTIFY_URL")


def secrets_among(variables: Mapping[str, str]) -> dict[str, str]:
    """Those named like one."""
    return named(variables, filter(_SECRET_NAME.search, variables))


def named(variables: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    return {name: variables[name] for name in names if len(variables.get(name, "")) >= SHORTEST_REAL_KEY}


def held_in(content: bytes, secrets: Mapping[str, str]) -> str | None:
    """The name of one that it holds."""
    return next((name for name, value in secrets.items() if os.fsencode(value) in content), None)


def redacted(text: str, secrets: Mapping[str, str]) -> str:
    for name, value in secrets.items():
        text = text.replace(value, f"[{name}]")
    return text
