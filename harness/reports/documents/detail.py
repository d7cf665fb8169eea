"""What `harness show --json` prints."""

from dataclasses import asdict

from harness.ledger.calls import CallRow
from harness.reports.documents.candidate import candidate_json
from harness.reports.documents.values import JsonObject, iso_time, optional_usd
from harness.reports.views.detail import CallView, CandidateView, DetailView, RunView
from harness.reports.views.transcript import Exchange, RoleCall, Transcript


def detail_document(view: DetailView) -> JsonObject:
    """Return a run, a candidate or a call as JSON. `calls` lists requests, and `steps` the calls to roles."""
    document: JsonObject
    match view:
        case RunView():
            document = {
                "run_id": view.run.id,
                "candidates": [candidate.id for candidate in view.candidates],
                "calls": [_call_json(request) for request in view.requests],
                "steps": [_step_json(call) for call in view.calls],
            }
        case CandidateView():
            document = {
                **candidate_json(view.detail),
                "cost_usd": optional_usd(view.total.cost),
                "calls": [_call_json(request) for request in view.requests],
                "steps": [_step_json(call) for call in view.calls],
            }
        case CallView():
            document = {
                **_call_json(view.request),
                "request": view.raw_request,
                "reply": view.raw_reply,
                "attempts": [_call_json(exchange.request) for exchange in view.transcript.exchanges],
                "transcript": _transcript_json(view.transcript),
            }
    document["rehearsal"] = view.run.book == "rehearsal"
    return document


def _step_json(call: RoleCall) -> JsonObject:
    return {
        "id": call.first.id,
        "step": call.first.step,
        "role": call.first.role,
        "links": call.links,
        "turns": call.turns,
        "requests": len(call.requests),
        "input_tokens": call.input_tokens,
        "output_tokens": call.output_tokens,
        "cache_read_tokens": call.cache_read_tokens,
        "cost_usd": optional_usd(call.cost),
    }


def _transcript_json(transcript: Transcript) -> JsonObject:
    brief = transcript.brief
    return {
        **_step_json(transcript.call),
        "system": brief.system if brief else None,
        "brief": brief.user if brief else None,
        "exchanges": [_exchange_json(exchange) for exchange in transcript.exchanges],
        "answer": transcript.answer,
    }


def _exchange_json(exchange: Exchange) -> JsonObject:
    return {
        **_call_json(exchange.request),
        "before": [asdict(incident) for incident in exchange.before],
        "reply": asdict(exchange.reply) if exchange.reply else None,
        "after": [asdict(incident) for incident in exchange.after],
    }


def _call_json(call: CallRow) -> JsonObject:
    return {
        "id": call.id,
        "run_id": call.run_id,
        "step": call.step,
        "turn": call.turn,
        "role": call.role,
        "provider": call.provider,
        "model": call.model,
        "attempt": call.attempt,
        "answered_by": call.answered_by,
        "input_tokens": call.input_tokens,
        "output_tokens": call.output_tokens,
        "cache_read_tokens": call.cache_read_tokens,
        "at": iso_time(call.at),
        "seconds": call.seconds,
        "basis": call.basis,
        "fault": call.fault,
        "cost_usd": optional_usd(call.cost_nanos),
        "reserved_usd": optional_usd(call.reserved_nanos),
    }
