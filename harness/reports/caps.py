"""Standing caps, for people and as JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.ledger.accounts import Cap
from harness.ledger.budgets import CapBalance
from harness.spend.money import decimal_string, dollars
from harness.text import printable


def describe_caps(caps: Sequence[Cap]) -> str:
    """The caps that bind a run, on one line. The run's own is the last of them."""
    *others, own = caps
    parts = [
        f"{cap.name}, {dollars(cap.limit)}" + (f" with {dollars(max(cap.left, 0))} left" if cap.spent else "")
        for cap in (own, *others)
    ]
    return "; ".join(parts if others else [*parts, "no standing cap"])


def caps_as_json(leaderboard: Sequence[CapBalance]) -> dict[str, Any]:
    return {
        "budgets": [
            {
                "task": standing.budget.task,
                "per": standing.budget.period,
                **{f"{name}_usd": decimal_string(amount) for name, amount in _amounts(standing).items()},
                "turns_over_at": standing.turns_over and standing.turns_over.isoformat(),
            }
            for standing in leaderboard
        ]
    }


def caps_as_text(leaderboard: Sequence[CapBalance], ledger: Path) -> str:
    lines = [
        f"Standing caps on {ledger}" + (":" if leaderboard else ": none. See harness budget set --help.")
    ]
    for standing in leaderboard:
        budget = standing.budget
        money = {name: dollars(n) for name, n in _amounts(standing).items()}
        period = f"a {budget.period}" if budget.period else "in total"
        lines += ["", f"{money['limit']} {period}, for {budget.task or 'everything'}"]
        lines += ["  {spent} spent, of which {assumed} assumed; {held} held; {left} left".format(**money)]
        lines += [f"  turns over at {standing.turns_over:%Y-%m-%d %H:%M} UTC"] if standing.turns_over else []
    return printable("\n".join(lines))


def _amounts(standing: CapBalance) -> dict[str, int]:
    cap = standing.cap
    return {
        "limit": cap.limit,
        "spent": cap.spent,
        "held": cap.held,
        "assumed": standing.assumed,
        "left": cap.free,
    }
