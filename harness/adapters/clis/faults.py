"""Our name for what a CLI says went wrong, and when its plan lets it run again."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from harness.adapters.clis.base import CliOutput
from harness.adapters.http.errors import classify
from harness.errors import AccountError, DeadlineError, LinkError, TransientError, UnavailableError

_PLAN_SPENT = re.compile(
    r"(?i)(hit|reached) your .{0,20}(limit|spend cap)|(?<!not your )(usage|weekly|session|hour) limit"
    r"|quota (exceeded|reached|will reset)|exhausted your|out of ((usage )?credits|extra usage)"
    r"|credits balance is too low"
)
_LOGGED_OUT = re.compile(
    r"(?i)log ?in\b|logged in|sign in again|authenticat|unauthorized|token .{0,20}(expired|revoked)"
)
_STATUS = re.compile(r"(?i)(?:status|error|code)\W{1,4}([45]\d\d)\b")
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_REST_IF_UNSAID = 3600
_LONGEST_REST = 8 * 86_400


def fault_of(said: CliOutput, message: str) -> LinkError:
    if rest_until(said, message):
        return UnavailableError(message)
    if _LOGGED_OUT.search(message):
        return AccountError(message)
    if status := said.status or ((found := _STATUS.search(message)) and int(found[1])):
        fault = classify(status, message, message)
        # The CLI wrote that request, so another link may well do better.
        return UnavailableError(message) if fault.kind == "bad_request" else fault
    return (
        DeadlineError(message)
        if message.startswith(("it ran past", "it stalled"))
        else TransientError(message)
    )


def rest_until(said: CliOutput, message: str) -> float | None:
    """None unless it says that its plan is spent."""
    if not (said.resets_at or _PLAN_SPENT.search(message)):
        return None
    now = time.time()
    stated = said.resets_at or _after_delay(message, now) or _at_clock_time(message)
    return min(stated, now + _LONGEST_REST) if stated and stated > now else now + _REST_IF_UNSAID


def _after_delay(message: str, now: float) -> float | None:
    if stamp := re.search(r"\|(\d{10})\b", message):
        return int(stamp[1])
    delay = re.search(r"(?i)(?:again in|resets? (?:in|after)) ((?:\d{1,6} ?[dhms][a-z]*,? ?)+)", message)
    parts = re.findall(r"(\d+) ?([dhms])", delay[1].lower()) if delay else []
    return now + sum(int(number) * _SECONDS[unit] for number, unit in parts) if parts else None


def _at_clock_time(message: str) -> float | None:
    date = r"(?:([A-Z][a-z]{2}) (\d\d?)(?:st|nd|rd|th)?,? (?:\d{4} |at )?)?"
    found = re.search(date + r"(\d\d?)(?::(\d\d))? ?([AaPp])[Mm]\b(?: \(([\w/+-]+)\))?", message)
    if not found:
        return None
    month, day, hour, minute, half, zone = found.groups()
    with suppress(ValueError, KeyError, OSError):
        now = datetime.now(ZoneInfo(zone or "UTC"))  # the CLI runs with TZ set to that
        then = now.replace(hour=int(hour) % 12 + 12 * (half in "Pp"), minute=int(minute or 0), second=59)
        if month:
            then = then.replace(month=time.strptime(month, "%b").tm_mon, day=int(day))
            return (then if then > now else then.replace(year=now.year + 1)).timestamp()
        return (then if then > now else then + timedelta(days=1)).timestamp()
    return None
