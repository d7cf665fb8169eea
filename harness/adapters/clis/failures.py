"""Classifying a CLI's failure from its message, and reading when its subscription's limit resets."""

import re
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from harness.adapters.clis.base import CliOutput
from harness.adapters.http.errors import classify
from harness.errors import (
    AccountError,
    ContentRefusedError,
    DeadlineError,
    FailureKind,
    LinkError,
    PlanLimitError,
    TransientError,
    UnavailableError,
)

_LIMIT_REACHED = re.compile(
    r"(?i)(hit|reached) your .{0,20}(limit|spend cap)|(?<!not your )(usage|weekly|session|hour) limit"
    r"|quota (exceeded|reached|will reset)|exhausted your|out of ((usage )?credits|extra usage)"
    r"|credits? balance is too low"
)
_REFUSED = re.compile(r"(?i)violat\w+ our usage polic|(content|prompt|request) (was|has been) flagged")
_LOGGED_OUT = re.compile(
    r"(?i)log ?in\b|logged in|sign in again|authenticat|unauthorized|token .{0,20}(expired|revoked)"
)
_HTTP_STATUS = re.compile(r"(?i)(?:status|error|code)\W{1,4}([45]\d\d)\b")
_TIMEOUT_PREFIXES = ("it ran past", "it stalled")

# The three ways that CLIs give a reset: "|1750000000", "try again in 2h 30m" and "Jun 3 at 5:30pm (UTC)".
_TIMESTAMP = re.compile(r"\|(\d{10})\b")
_DELAY = re.compile(r"(?i)(?:again in|resets? (?:in|after)) ((?:\d{1,6} ?[dhms][a-z]*,? ?)+)")
_CLOCK_TIME = re.compile(
    r"(?:(?P<month>[A-Z][a-z]{2}) (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{4} |at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[AaPp])[Mm]\b(?: \((?P<zone>[\w/+-]+)\))?"
)
_UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_DEFAULT_WAIT_SECONDS = _UNIT_SECONDS["h"]
_MAX_WAIT_SECONDS = 8 * _UNIT_SECONDS["d"]


def classify_failure(output: CliOutput, message: str) -> LinkError:
    """Turn a CLI's failure into the error that tells routing what to do next."""
    if resets_at := limit_reset_time(output, message):
        return PlanLimitError(message, resets_at - time.time())
    if _REFUSED.search(message):
        return ContentRefusedError(message)
    if _LOGGED_OUT.search(message):
        return AccountError(message)
    if status := output.http_status or _status_in(message):
        error = classify(status, message, message)
        if error.kind == FailureKind.BAD_REQUEST:
            return UnavailableError(message)  # the CLI wrote that request, so another link may do better
        return error
    if message.startswith(_TIMEOUT_PREFIXES):
        return DeadlineError(message)
    return TransientError(message)


def limit_reset_time(output: CliOutput, message: str) -> float | None:
    """When a CLI that has reached its subscription's limit may run again. None for any other failure."""
    if not (output.resets_at or _LIMIT_REACHED.search(message)):
        return None
    now = time.time()
    stated = output.resets_at or _time_after_delay(message, now) or _time_on_clock(message)
    if stated and stated > now:
        return min(stated, now + _MAX_WAIT_SECONDS)
    return now + _DEFAULT_WAIT_SECONDS


def _status_in(message: str) -> int | None:
    match = _HTTP_STATUS.search(message)
    return int(match[1]) if match else None


def _time_after_delay(message: str, now: float) -> float | None:
    """Read a reset that is given as a Unix timestamp, or as a delay from now."""
    if timestamp := _TIMESTAMP.search(message):
        return int(timestamp[1])
    delay = _DELAY.search(message)
    if not delay:
        return None
    parts = re.findall(r"(\d+) ?([dhms])", delay[1].lower())
    if not parts:
        return None
    return now + sum(int(number) * _UNIT_SECONDS[unit] for number, unit in parts)


def _time_on_clock(message: str) -> float | None:
    """Read a reset that is given as a time of day, with or without a date and a time zone."""
    match = _CLOCK_TIME.search(message)
    if not match:
        return None
    try:
        return _next_occurrence(match).timestamp()
    except (ValueError, KeyError, OSError):  # there is no such date or time zone
        return None


def _next_occurrence(clock_time: re.Match[str]) -> datetime:
    now = datetime.now(ZoneInfo(clock_time["zone"] or "UTC"))  # the CLI runs with TZ=UTC
    hour = int(clock_time["hour"]) % 12
    if clock_time["half"] in "Pp":
        hour += 12
    reset = now.replace(hour=hour, minute=int(clock_time["minute"] or 0), second=59)
    if clock_time["month"]:
        month = time.strptime(clock_time["month"], "%b").tm_mon
        reset = reset.replace(month=month, day=int(clock_time["day"]))
        return reset if reset > now else reset.replace(year=now.year + 1)
    return reset if reset > now else reset + timedelta(days=1)
