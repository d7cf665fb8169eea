"""Views as JSON documents. The keys are a public interface, and dollars are decimal strings."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from harness.ledger.approvals import Approval
from harness.ledger.notes import Note
from harness.ledger.rebuilds import RebuildTotals
from harness.ledger.totals import Spend
from harness.ledger.waits import Wait
from harness.reports.summary import RunResultFields, RunSummary
from harness.reports.views.budgets import StandingCap
from harness.reports.views.candidate import CandidateDetail, EvidenceItem, MeasurementStep, RoleVerdict
from harness.reports.views.contributions import ProposerStats, RoleContribution
from harness.reports.views.engineers import EngineerStats
from harness.reports.views.public import PUBLIC_GROUPINGS, PublicRow, PublicView
from harness.reports.views.report import Report
from harness.reports.views.result import result_fields
from harness.reports.views.spend import SpendView
from harness.spend.money import decimal_string

JsonObject = dict[str, object]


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


def report_document(report: Report) -> JsonObject:
    """Return what `harness report --json` prints."""
    return {
        **(_one_run_keys(report) if report.run else _many_runs_keys(report)),
        "unmetered": [asdict(usage) for usage in report.spend.unmetered],
        "lost": [_loss_json(loss) for loss in report.spend.losses],
        "steering": [_note_json(note) for note in report.steering_notes],
        "waits": [_wait_json(wait) for wait in report.waits],
        "fallbacks": [asdict(fallback) for fallback in report.fallbacks],
        "failures": [asdict(failure) for failure in report.failures],
        "outcomes": report.search.statuses,
        "funnel": report.search.funnel,
        "engineers": [_engineer_json(stats) for stats in report.engineers],
        "models": [_proposer_json(stats) for stats in report.proposers],
        "roles": [_role_json(role, contribution) for role, contribution in report.contributions.items()],
        "promotions": [candidate_json(detail) for detail in report.promotion_details()],
    }


def _one_run_keys(report: Report) -> JsonObject:
    summary = RunSummary.from_view(report)
    settings = summary.run.reported_settings
    return {
        **run_result(summary),
        "by": report.grouping,
        **_spend_keys(report.spend_rows),
        "kind": summary.run.kind,
        "task": summary.run.task,
        "sandbox": settings.sandbox,
        "cluster": settings.cluster,
        "format": settings.format,
        "approvals": [approval_json(request) for request in summary.requests],
        "rebuilds": _rebuilds_json(report.search.rebuilds(summary.run.task), report.spend),
    }


def _many_runs_keys(report: Report) -> JsonObject:
    return {
        "by": report.grouping,
        "rehearsal": report.rehearsal,
        **_spend_keys(report.spend_rows),
        "since": iso_time(report.scope.since),
        "runs": len(report.runs),
        "rehearsals": _spend_keys(report.rehearsal_spend_rows),
        "budget_usd": optional_usd(report.cap_limit),
        "tasks": [{"task": task, **result_fields(result)} for task, result in report.search.results.items()],
    }


def _spend_keys(rows: Sequence[Spend]) -> JsonObject:
    total = Spend.total(rows)
    return {
        "spent_usd": decimal_string(total.cost),
        "held_usd": decimal_string(total.held),
        "rows": [spend_json(row) for row in rows],
    }


def spend_json(row: Spend) -> JsonObject:
    """Return one row of spending. Its keys are also the columns of the CSV."""
    return {
        "key": row.key,
        "calls": row.calls,
        "cost_usd": decimal_string(row.cost),
        "billed_usd": decimal_string(row.billed),
        "computed_usd": decimal_string(row.computed),
        "assumed_usd": decimal_string(row.assumed),
        "held_usd": decimal_string(row.held),
        "failed": row.failed,
        "input_tokens": row.input_tokens,
        "output_tokens": row.output_tokens,
        "cache_read_tokens": row.cache_read_tokens,
        "mean_seconds": row.mean_seconds,
    }


def _rebuilds_json(totals: RebuildTotals | None, spend: SpendView) -> JsonObject | None:
    if totals is None:
        return None
    document = asdict(totals)
    document["cost_usd"] = decimal_string(document.pop("cost"))
    document["has_unmetered_judges"] = spend.has_unmetered_judges
    return document


def _loss_json(loss: Spend) -> JsonObject:
    return {"cause": loss.key, "calls": loss.calls, "cost_usd": decimal_string(loss.cost)}


def _note_json(note: Note) -> JsonObject:
    return {
        "task": note.task,
        "text": note.text,
        "given_at": iso_time(note.given_at),
        "ended_at": iso_time(note.ended_at),
    }


def _wait_json(wait: Wait) -> JsonObject:
    return {
        "run_id": wait.run_id,
        "role": wait.role,
        "cause": wait.cause,
        "since": iso_time(wait.started_at),
        "until": iso_time(wait.gives_up_at),
        "ended_at": iso_time(wait.ended_at),
        "outcome": wait.outcome,
    }


def _engineer_json(stats: EngineerStats) -> JsonObject:
    return {
        "name": stats.name,
        "candidates": stats.candidates,
        "promoted": stats.promoted,
        "cost_usd": decimal_string(stats.cost),
        "cost_with_judges_usd": decimal_string(stats.cost_with_judges),
        "has_unmetered_calls": stats.has_unmetered_calls,
        "has_unmetered_judges": stats.has_unmetered_judges,
        "gain_share": stats.gain_share,
    }


def _proposer_json(stats: ProposerStats) -> JsonObject:
    return {
        "link": stats.link,
        "proposed": stats.proposed,
        "promoted": stats.promoted,
        "cost_usd": optional_usd(stats.cost),
        "usd_per_promotion": optional_usd(stats.cost_per_promotion),
    }


def _role_json(role: str, contribution: RoleContribution) -> JsonObject:
    return {
        "role": role,
        "cost_usd": decimal_string(contribution.cost),
        "has_unmetered_calls": contribution.has_unmetered_calls,
        "decisions": contribution.decisions,
        "proposed": contribution.proposed,
        "advised": contribution.advised,
        "promoted": contribution.promoted,
    }


def candidate_json(detail: CandidateDetail) -> JsonObject:
    candidate = detail.candidate
    return {
        "id": candidate.id,
        "run_id": candidate.run_id,
        "parent_id": candidate.parent_id,
        "status": candidate.status,
        "score": candidate.score,
        "role": candidate.role,
        "author": candidate.author,
        "idea": candidate.idea,
        "detail": candidate.detail,
        "standard_error": candidate.statistics.error,
        "diff": detail.diff,
        "diff_base": detail.diff_base,
        "measurements": [_measurement_json(step) for step in detail.measurements],
        "envelopes": [_verdict_json(verdict) for verdict in detail.verdicts],
        "cases": [asdict(cases) for cases in detail.cases],
    }


def _measurement_json(step: MeasurementStep) -> JsonObject:
    result = step.result
    return {
        "step": step.name,
        "outcome": result.outcome,
        "seed": result.seed,
        "score": result.score,
        "metrics": result.metrics,
        "worker": result.worker.model_dump() if result.worker else None,
    }


def _verdict_json(verdict: RoleVerdict) -> JsonObject:
    return {
        "role": verdict.role,
        "link": verdict.link,
        "decision": verdict.decision,
        "why": verdict.why,
        "evidence": [_evidence_json(item) for item in verdict.evidence],
    }


def _evidence_json(item: EvidenceItem) -> JsonObject:
    document: JsonObject = {"kind": item.kind, "ref": item.ref, "text": item.text}
    if item.cites_measurement:
        # Format 1 stored no figure. Its JSON still says, as it did then, that the name was checked.
        document["checked"] = item.measured is None
        document["measured"] = item.measured
    else:
        document["checked"] = item.is_quotation
    if item.score_after:
        document["after"] = item.score_after
    if item.problem:
        document["not_found"] = item.problem
    return document


def public_document(view: PublicView, grouping: str) -> JsonObject:
    """Return what `harness report --public --json` prints."""
    rows = view.spend_by(grouping)
    return {
        "covers": view.covers,
        "rehearsal": view.rehearsal,
        "unmetered_calls": view.unmetered_calls,
        "spent_usd": decimal_string(Spend.total(rows).cost),
        "by": grouping,
        "rows": [public_spend_json(row) for row in rows],
        "daily": [_public_day_json(row) for row in view.rows],
    }


def public_spend_json(row: Spend) -> JsonObject:
    """Return one row of spending, without the figures that the public view does not have."""
    document = spend_json(row)
    del document["failed"]
    del document["mean_seconds"]
    return document


def _public_day_json(row: PublicRow) -> JsonObject:
    names = {grouping: row.as_spend(grouping).key for grouping in PUBLIC_GROUPINGS}
    figures = public_spend_json(row.as_spend("day"))
    del figures["key"]
    return {**names, **figures}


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


def iso_time(seconds: float | None) -> str | None:
    """Write a Unix time in ISO 8601, in UTC and to the second."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def optional_usd(amount: int | None) -> str | None:
    return None if amount is None else decimal_string(amount)
