"""The standing caps, as JSON."""

from collections.abc import Sequence

from harness.reports.documents.values import JsonObject
from harness.reports.views.budgets import StandingCap
from harness.spend.money import decimal_string


def budgets_document(caps: Sequence[StandingCap]) -> JsonObject:
    """Return what `harness budget --json` prints."""
    return {"budgets": [_standing_cap_json(cap) for cap in caps]}


def _standing_cap_json(standing: StandingCap) -> JsonObject:
    balance = standing.balance
    return {
        "task": balance.budget.task,
        "per": balance.budget.period,
        "limit_usd": decimal_string(balance.cap.limit),
        "spent_usd": decimal_string(balance.cap.spent),
        "held_usd": decimal_string(balance.cap.held),
        "assumed_usd": decimal_string(balance.assumed),
        "left_usd": decimal_string(balance.cap.free),
        "unmetered_calls": standing.unmetered_calls,
        "turns_over_at": balance.turns_over.isoformat() if balance.turns_over else None,
    }
