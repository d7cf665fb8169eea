"""A run's result, and its requests for approval, as JSON."""

from harness.ledger.approvals import Approval
from harness.reports.documents.values import JsonObject, iso_time
from harness.reports.summary import RunResultFields, RunSummary
from harness.spend.money import decimal_string


def run_result(summary: RunSummary) -> JsonObject:
    """Return what `harness run --json` prints."""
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


def error_result(message: str) -> JsonObject:
    """Return the keys of `run_result` with only the error set, for a command that ended with no run."""
    return {
        "run_id": None,
        "status": None,
        "rehearsal": None,
        "budget_usd": None,
        "spent_usd": None,
        **dict.fromkeys(RunResultFields.__annotations__),
        "stop_reason": None,
        "error": message,
    }


def approval_json(request: Approval) -> JsonObject:
    return {
        "id": request.id,
        "candidate_id": request.candidate_id,
        "name": request.name,
        "command": request.command,
        "reason": request.reason,
        "state": request.state,
        "price_usd": decimal_string(request.price_nanos),
        "expires_at": iso_time(request.expires_at),
    }
