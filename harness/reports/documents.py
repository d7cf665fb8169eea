"""Reports as JSON. The keys are a public interface, and dollars are decimal strings."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from harness.ledger.approvals import Approval
from harness.ledger.totals import Spend
from harness.reports.candidate_detail import CandidateDetail
from harness.reports.report import Report
from harness.reports.result import NO_RESULT
from harness.reports.summary import RunSummary
from harness.spend.money import decimal_string


def run_result(summary: RunSummary) -> dict[str, Any]:
    run = summary.run
    return {
        "run_id": run.id,
        "status": run.status,
        "rehearsal": summary.rehearsal,
        "budget_usd": decimal_string(summary.cap.limit),
        "spent_usd": decimal_string(summary.cap.spent),
        **summary.results,
        "stop_reason": run.stop_reason,
        "error": None if run.status == "completed" else run.stop_reason,
    }


def error_result(message: str) -> dict[str, Any]:
    """For a command that ended with no run to report on."""
    before = ("run_id", "status", "rehearsal", "budget_usd", "spent_usd")
    after = ("candidates", "promoted", "unmetered_calls", "stop_reason")
    return dict.fromkeys([*before, *NO_RESULT, *after]) | {"error": message}


def report_document(report: Report) -> dict[str, Any]:
    document = {"by": report.by, "rehearsal": report.rehearsal, **_spend(report.spend)}
    if summary := report.summary:
        run = summary.run
        document = run_result(summary) | document | {"kind": run.kind, "task": run.task}
        document |= {name: run.settings.get(name) for name in ("sandbox", "cluster", "format")}
        document["approvals"] = [approval_json(request) for request in summary.requests]
    else:
        document |= {
            "since": iso_time(report.scope.since),
            "runs": len(report.runs),
            "rehearsals": _spend(report.rehearsed),
        }
        document["budget_usd"] = _usd(report.cap)
        document["tasks"] = [{"task": task, **result.as_json()} for task, result in report.results.items()]
    return document | {
        "unmetered": [vars(tally) for tally in report.unmetered],
        "lost": [{"cause": row.key, "calls": row.calls, "cost_usd": _usd(row.cost)} for row in report.losses],
        "fallbacks": [vars(fallback) for fallback in report.fallbacks],
        "failures": [vars(failure) for failure in report.failures],
        "outcomes": report.fates,
        "funnel": report.funnel,
        "models": [
            {
                "link": y.link,
                "proposed": y.proposed,
                "promoted": y.promoted,
                "cost_usd": _usd(y.cost),
                "usd_per_promotion": _usd(y.per_promotion),
            }
            for y in report.yields
        ],
        "roles": [
            {"role": role, "cost_usd": _usd(report.cost_of(role)), **vars(did)}
            for role, did in report.contributions.items()
        ],
        "promotions": [dossier_document(dossier) for dossier in report.dossiers()],
    }


def dossier_document(dossier: CandidateDetail) -> dict[str, Any]:
    names = ("id", "run_id", "parent_id", "status", "score", "role", "author", "idea", "detail")
    return {name: getattr(dossier.candidate, name) for name in names} | {
        "standard_error": dossier.candidate.noise[1],
        "diff": dossier.diff,
        "measurements": dossier.measurements,
        "envelopes": [vars(verdict) for verdict in dossier.verdicts],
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


def _usd(amount: int | None) -> str | None:
    return None if amount is None else decimal_string(amount)


def _spend(rows: Sequence[Spend]) -> dict[str, Any]:
    return {
        "spent_usd": decimal_string(sum(row.cost for row in rows)),
        "held_usd": decimal_string(sum(row.held for row in rows)),
        "rows": [spend_row(row) for row in rows],
    }


def spend_row(row: Spend) -> dict[str, Any]:
    money = ("cost", "billed", "computed", "assumed", "held")
    counts = ("failed", "input_tokens", "output_tokens", "cache_read_tokens", "mean_seconds")
    return {
        "key": row.key,
        "calls": row.calls,
        **{f"{name}_usd": decimal_string(getattr(row, name)) for name in money},
        **{name: getattr(row, name) for name in counts},
    }
