"""A candidate and its evidence, as JSON."""

from dataclasses import asdict

from harness.reports.documents.values import JsonObject
from harness.reports.views.candidate import CandidateDetail, EvidenceItem, MeasurementStep, RoleVerdict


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
