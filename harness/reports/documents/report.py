"""A full report, as JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from harness.ledger.notes import Note
from harness.ledger.rebuilds import RebuildTotals
from harness.ledger.totals import Spend
from harness.ledger.waits import Wait
from harness.reports.documents.candidate import candidate_json
from harness.reports.documents.run import approval_json, run_result
from harness.reports.documents.values import JsonObject, iso_time, optional_usd
from harness.reports.summary import RunSummary
from harness.reports.views.contributions import ProposerStats, RoleContribution
from harness.reports.views.engineers import EngineerStats
from harness.reports.views.report import Report
from harness.reports.views.result import result_fields
from harness.reports.views.spend import SpendView
from harness.spend.money import decimal_string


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
        "approvals": [approval_json(request) for request in summary.pending_approvals],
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
