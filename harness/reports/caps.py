"""Caps in words: the caps that apply to a run, and how the standing budgets stand."""

from collections.abc import Sequence
from pathlib import Path

from harness.ledger.accounts import Cap
from harness.ledger.budgets import CapBalance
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


def describe_balances(balances: Sequence[CapBalance], ledger: Path) -> str:
    """Describe how each standing budget stands, for `harness budget`."""
    if not balances:
        return printable(f"Standing caps on {ledger}: none. See harness budget set --help.")
    paragraphs = [f"Standing caps on {ledger}:", *(_describe_balance(balance) for balance in balances)]
    return printable("\n\n".join(paragraphs))


def _describe_balance(balance: CapBalance) -> str:
    budget = balance.budget
    cap = balance.cap
    period = f"a {budget.period}" if budget.period else "in total"
    lines = [
        f"{dollars(cap.limit)} {period}, for {budget.task or 'everything'}",
        f"  {dollars(cap.spent)} spent, of which {dollars(balance.assumed)} assumed; "
        f"{dollars(cap.held)} held; {dollars(cap.free)} left",
    ]
    if balance.turns_over:
        lines.append(f"  turns over at {balance.turns_over:%Y-%m-%d %H:%M} UTC")
    return "\n".join(lines)
