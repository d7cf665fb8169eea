"""Wording that reports, the live panel and the commands share."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Self

from harness.events.types import PhaseStarted, ToolStarted
from harness.ledger.approvals import Approval
from harness.ledger.candidates import CandidateStatus
from harness.ledger.totals import Spend
from harness.reports.summary import RunSummary
from harness.spend.money import as_usd, decimal_string, dollars
from harness.text import as_words, counted, format_score
from harness.times import UNITS

REHEARSAL = "REHEARSAL: stand-ins answered in place of models, and every dollar is simulated."

LOSS_NAMES = {
    "error": "errors and their retries",
    "malformed": "malformed replies",
    "refused": "refusals",
    "timeout": "timeouts",
    "interrupted": "interrupted calls",
}
"""What money was lost to, by the cause that the ledger stores."""

_MIN_SCORE_DIGITS = 8
_MIN_NOISY_DIGITS = 3
_MAX_SCORE_DIGITS = 17  # enough to tell any two floats apart
_MIN_DOLLAR_PLACES = 2


class Amount(str):
    """Dollars written exactly. The dashboard shows them rounded, with this as the tooltip."""

    nanos: int

    def __new__(cls, nanos: int, places: int) -> Self:
        amount = super().__new__(cls, f"${as_usd(nanos):,.{places}f}")
        amount.nanos = nanos
        return amount


def percent(part: int, whole: int) -> str:
    """Give a share as a whole percentage. None at all is "-", and a trace is "<1%"."""
    if not part:
        return "-"
    if part * 100 < whole:
        return "<1%"
    return f"{part / whole:.0%}"


def exact_dollars(amounts: Sequence[int]) -> list[str]:
    """Write amounts unrounded and all to the same number of places, so that a column adds up."""
    places_needed = [len(decimal_string(amount).partition(".")[2]) for amount in amounts]
    places = max([_MIN_DOLLAR_PLACES, *places_needed])
    return [Amount(amount, places) for amount in amounts]


def plus_unmetered(amount: str, has_unmetered_calls: bool) -> str:
    """Mark an amount that leaves out calls whose cost is unknown."""
    return f"{amount} + unmetered" if has_unmetered_calls else amount


def noting_unmetered(account: str, unmetered_calls: int) -> str:
    """End an account of some money with the number of calls that it leaves out, if there are any."""
    if not unmetered_calls:
        return account
    return f"{account}; that leaves out {counted(unmetered_calls, 'unmetered call')}"


def describe_gain(baseline: float | None, best: float | None, error: float = 0) -> str:
    """Describe a change of score, such as "100 -> 90 (-10%)", with enough digits to tell the two apart.

    `error` is the standard error of a noisy `best`. Digits that are lost in it are left out.
    """
    if baseline is None or best is None:
        return "not measured"
    if best == baseline:
        return f"{rounded_score(baseline, _meaningful_digits(best, error))}, no gain"
    # Pairs can show a gain that is smaller than the error.
    least_digits = _meaningful_digits(best, min(error, abs(best - baseline) / 10))
    for digits in range(least_digits, _MAX_SCORE_DIGITS + 1):
        before = rounded_score(baseline, digits)
        after = rounded_score(best, digits)
        if before != after:
            break
    change = f" ({(best - baseline) / abs(baseline) * 100:+.3g}%)" if baseline else ""
    return f"{before} -> {after}{change}"


def _meaningful_digits(score: float, error: float) -> int:
    """How many significant digits reach the first digit of the error."""
    if not (score and 0 < error < math.inf):
        return _MIN_SCORE_DIGITS
    digits = math.floor(math.log10(abs(score))) - math.floor(math.log10(error)) + 1
    return min(max(digits, _MIN_NOISY_DIGITS), _MAX_SCORE_DIGITS)


def rounded_score(score: float, digits: int = _MIN_SCORE_DIGITS) -> str:
    """Round a score to some significant digits. A whole number keeps all of its own."""
    return format_score(score if score == int(score) else float(f"{score:.{digits}g}"))


def describe_statuses(counts: Mapping[CandidateStatus, int]) -> str:
    """Describe what became of some candidates, such as "3: 1 promoted, 2 not better"."""
    parts = [
        f"{counts[status]:,} {as_words(status)}" for status in reversed(CandidateStatus) if counts.get(status)
    ]
    return f"{sum(counts.values()):,}: {', '.join(parts)}" if parts else "none"


def describe_phase(event: PhaseStarted, tool: ToolStarted | None) -> str:
    """Describe what a lane is doing, such as "generation 2: falsifier, turn 3: run"."""
    phase = f"generation {event.generation}: {event.phase}" if event.generation else event.phase
    return f"{phase}, turn {tool.turn}: {tool.tool}" if tool else phase


def describe_bill(summary: RunSummary) -> str:
    """Describe what a run has spent of its cap."""
    return describe_spend(
        Spend.total(summary.spend),
        of_cap=f" of a {dollars(summary.cap.limit)} cap",
        unmetered_calls=sum(usage.calls for usage in summary.unmetered),
    )


def describe_spend(total: Spend, *, of_cap: str = "", unmetered_calls: int = 0) -> str:
    """Describe a sum of spending, with all that makes it uncertain. `of_cap` follows the word "spent"."""
    parts = [f"{dollars(total.cost)} spent{of_cap}"]
    if total.assumed:
        parts.append(f"{dollars(total.assumed)} of it is assumed, for calls whose cost is unknown")
    if total.held:
        parts.append(f"{dollars(total.held)} more is held for calls in flight")
    return noting_unmetered("; ".join(parts), unmetered_calls)


def describe_approval(request: Approval) -> str:
    """Describe an approval request, with the command that approves it."""
    return (
        f"harness approve {request.id} runs {request.name} ({request.command}) on {request.candidate_id}, "
        f"for {dollars(request.price_nanos)}. {request.reason}"
    )


def describe_wait(role: str, *, since: float, until: float, cause: str) -> str:
    """Describe a wait that is going on: for what, since when, and until when."""
    return (
        f"the {role} has had no working link since {describe_moment(since)}, "
        f"and the run waits for one until {describe_moment(until)}. {cause}"
    )


def describe_duration(seconds: float) -> str:
    """Write a length of time in its largest units, such as "4.2 s" or "3 h 5 min"."""
    seconds = max(seconds, 0)
    if seconds < 10:
        return f"{seconds:.1f} s"
    hours, rest = divmod(int(seconds), UNITS["h"])
    minutes, rest = divmod(rest, UNITS["m"])
    if hours:
        return f"{hours:,} h {minutes} min".removesuffix(" 0 min")
    return f"{minutes} min {rest} s".removesuffix(" 0 s") if minutes else f"{rest} s"


def describe_moment(seconds: float) -> str:
    """Write a Unix time in the local time zone."""
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))
