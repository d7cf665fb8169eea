"""Reports as JSON. The keys are a public interface, and dollars are decimal strings."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from harness.ledger.approvals import Approval
from harness.ledger.candidates import Fate
from harness.ledger.totals import Spend
from harness.reports.summary import LedgerSummary, RunSummary
from harness.spend.money import decimal_string


def run_result(summary: RunSummary) -> dict[str, Any]:
    run, (baseline, best) = summary.run, summary.scores
    return {
        "run_id": run.id,
        "status": run.status,
        "rehearsal": summary.rehearsal,
        "budget_usd": decimal_string(summary.cap.limit),
        "spent_usd": decimal_string(summary.cap.spent),
        "baseline_score": baseline,
        "best_score": best,
        "best_candidate": summary.leaders[-1].id if summary.leaders else None,
        "candidates": sum(summary.fates.values()),
        "promoted": summary.fates.get(Fate.PROMOTED, 0),
        "unmetered_calls": sum(tally.calls for tally in summary.unmetered),
        "stop_reason": run.stop_reason,
        "error": None if run.status == "completed" else run.stop_reason,
    }


def error_result(message: str) -> dict[str, Any]:
    """For a command that ended with no run to report on."""
    unknown = ("run_id", "status", "rehearsal", "budget_usd", "spent_usd", "baseline_score", "best_score")
    return dict.fromkeys(
        [*unknown, "best_candidate", "candidates", "promoted", "unmetered_calls", "stop_reason"]
    ) | {"error": message}


def report_json(summary: RunSummary | LedgerSummary) -> str:
    return json.dumps(
        _run_report(summary) if isinstance(summary, RunSummary) else _ledger_report(summary), indent=2
    )


def _run_report(summary: RunSummary) -> dict[str, Any]:
    promotions = [
        {
            "id": c.id,
            "score": c.score,
            "standard_error": c.noise[1],
            "role": c.role,
            "author": c.author,
            "idea": c.idea,
            "review": c.detail,
        }
        for c in summary.leaders[1:]
    ]
    return run_result(summary) | {
        "kind": summary.run.kind,
        "task": summary.run.task,
        "sandbox": summary.run.settings.get("sandbox"),
        "by": summary.by,
        **_spend(summary.spend),
        "unmetered": [vars(tally) for tally in summary.unmetered],
        "format": summary.run.settings.get("format"),
        "roles": [
            {"role": role, "cost_usd": decimal_string(summary.cost_of(role)), **vars(contribution)}
            for role, contribution in summary.contributions.items()
        ],
        "outcomes": summary.fates,
        "promotions": promotions,
        "approvals": [approval_json(request) for request in summary.requests],
        "failures": [vars(failure) for failure in summary.failures],
    }


def approval_json(request: Approval) -> dict[str, Any]:
    fields = {
        name: getattr(request, name) for name in ("id", "candidate_id", "name", "command", "reason", "state")
    }
    return fields | {
        "price_usd": decimal_string(request.price_nanos),
        "expires_at": iso_time(request.expires_at),
    }


def iso_time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _ledger_report(summary: LedgerSummary) -> dict[str, Any]:
    return {
        "by": summary.by,
        **_spend(summary.real),
        "rehearsals": _spend(summary.rehearsed),
        "unmetered": [vars(tally) for tally in summary.unmetered],
    }


def _spend(rows: Sequence[Spend]) -> dict[str, Any]:
    return {
        "spent_usd": decimal_string(sum(row.cost for row in rows)),
        "held_usd": decimal_string(sum(row.held for row in rows)),
        "rows": [_row(row) for row in rows],
    }


def _row(row: Spend) -> dict[str, Any]:
    money = ("cost", "billed", "computed", "assumed", "held")
    return dict(
        (f"{name}_usd", decimal_string(value)) if name in money else (name, value)
        for name, value in vars(row).items()
    )
