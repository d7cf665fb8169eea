"""Reading durations and times as a user types them."""

import re
import time
from datetime import UTC, datetime

from harness.errors import ConfigError

RESEARCH_WAIT_MINUTES = 180
"""How long, by default, a role of a research run may be without a working link."""
PAIR_WAIT_MINUTES = 10
_MAX_WAIT_MINUTES = 10**7
_LATEST_MOMENT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()  # a later one may have no date in some zones

UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


def parse_duration(typed: str) -> float | None:
    """The seconds in a duration such as `30m` or `2 days`. None if the text is not a duration."""
    units = "w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s"
    match = re.fullmatch(rf"(\d{{1,7}}(?:\.\d+)?) ?({units})", typed.strip())
    return float(match[1]) * UNITS[match[2][0]] if match else None


def parse_moment(typed: str) -> float:
    """The Unix time of a date, or of a duration ago. A date with no zone is UTC, as in reports."""
    if (ago := parse_duration(typed)) is not None:
        return max(time.time() - ago, 0)
    try:
        moment = datetime.fromisoformat(typed.strip())
        return min(max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0), _LATEST_MOMENT)
    except ValueError:
        raise ConfigError(
            f"{typed!r} is not a time: give one such as 12h, 7d, 2026-03-01 or 2026-03-01T18:00"
        ) from None


def check_wait(minutes: float) -> float:
    """Return the minutes that a user gave as `wait`, or raise `ConfigError`."""
    is_number = isinstance(minutes, int | float) and not isinstance(minutes, bool)
    if not (is_number and 0 <= minutes <= _MAX_WAIT_MINUTES):
        raise ConfigError(f"wait must be a number of minutes, from 0 to {_MAX_WAIT_MINUTES:,}")
    return minutes
