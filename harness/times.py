"""A moment in the past, as a user types it."""

import re
import time
from datetime import UTC, datetime

from harness.errors import ConfigError

UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


def parse_duration(typed: str) -> float | None:
    units = "w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s"
    found = re.fullmatch(rf"(\d{{1,7}}(?:\.\d+)?) ?({units})", typed.strip())
    return float(found[1]) * UNITS[found[2][0]] if found else None


def parse_moment(typed: str) -> float:
    """With no zone it is UTC, as the days of a report are."""
    if (ago := parse_duration(typed)) is not None:
        return max(time.time() - ago, 0)
    try:
        moment = datetime.fromisoformat(typed.strip())
        return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0)
    except ValueError:
        raise ConfigError(
            f"{typed!r} is not a time: give one such as 12h, 7d, 2026-03-01 or 2026-03-01T18:00"
        ) from None
