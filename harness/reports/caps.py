"""Caps in words: the caps that apply to a run, and how the standing budgets stand."""

from collections.abc import Sequence
from pathlib import Path

from harness.ledger.accounts import Cap
from harness.reports.phrases import noting_unmetered
from harness.reports.views.budgets import StandingCap
from harness.spend.money import dollars
from harness.text import printable


def describe_caps(caps: Sequence[Cap]) -> str:
    """Describe the caps that apply to a run, on one line. The last of `caps` must be the run's own."""
    *other_caps, run_cap = caps
    parts = [_describe_cap(cap) for cap in (run_cap, *other_caps)]
    if not other_caps:
        parts.append("no standing cap")
    return "; ".join(parts)


def _describe_cap(cap: Cap) -> str:
    text = f"{cap.name}, {dollars(cap.limit)}"
    if cap.spent:
        text += f" with {dollars(cap.left)} left"
    return text


def describe_standing_caps(caps: Sequence[StandingCap], ledger: Path) -> str:
    """Describe how each standing cap stands, for `harness budget`."""
    if not caps:
        return printable(f"Standing caps on {ledger}: none. See harness budget set --help.")
    paragraphs = [f"Standing caps on {ledger}:", *map(_describe_standing_cap, caps)]
    return printable("\n\n".join(paragraphs))


def _describe_standing_cap(standing: StandingCap) -> str:
    balance = standing.balance
    budget = balance.budget
    cap = balance.cap
    period = f"a {budget.period}" if budget.period else "in total"
    money = (
        f"{dollars(cap.spent)} spent, of which {dollars(balance.assumed)} assumed; "
        f"{dollars(cap.held)} held; {dollars(cap.free)} left"
    )
    lines = [
        f"{dollars(cap.limit)} {period}, for {budget.task or 'everything'}",
        f"  {noting_unmetered(money, standing.unmetered_calls)}",
    ]
    if balance.turns_over:
        lines.append(f"  turns over at {balance.turns_over:%Y-%m-%d %H:%M} UTC")
    return "\n".join(lines)
