"""Summing up a run's model calls from the ledger: who answered, how long it took and what it cost."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from harness.ledger import calls
from harness.ledger.calls import CallRow
from harness.ledger.journal import read_latest_result
from harness.ledger.reader import reading
from harness.spend.money import decimal_string


class CallTokens(BaseModel):
    """The tokens of all the requests of one call."""

    input_tokens: int
    output_tokens: int


class CallSummary(BaseModel):
    """One role's call, with all its attempts and requests. The fields are keys of the public JSON."""

    step: str
    role: str
    provider: str
    """The provider of the last request."""
    model: str | None
    answered: bool
    continued: bool
    """Whether an agent CLI went on from its earlier conversation."""
    seconds: float
    usage: CallTokens | None
    """None unless every request that was sent reported its tokens."""
    cost_usd: str | None
    """None if any request was unmetered."""


class _AnswerOrigin(BaseModel):
    """The two fields of a stored `RoleAnswer` that a summary needs."""

    model: str | None = None
    continued: bool = False


def summarise_calls(ledger_folder: Path, run_id: str) -> list[CallSummary]:
    """Return a summary for each step of the run that made a request, in order."""
    requests_by_step: dict[str, list[CallRow]] = {}
    with reading(ledger_folder) as reader:
        for request in calls.list_calls(reader.db, run_id):
            requests_by_step.setdefault(request.step, []).append(request)
        return [
            _summarise(step, requests, read_latest_result(reader.db, run_id, step))
            for step, requests in requests_by_step.items()
        ]


def _summarise(step: str, requests: Sequence[CallRow], stored_answer: str | None) -> CallSummary:
    origin = _AnswerOrigin.model_validate_json(stored_answer) if stored_answer else _AnswerOrigin()
    started_at = requests[0].at
    ended_at = max(request.at + (request.seconds or 0) for request in requests)
    costs = [request.cost_nanos for request in requests if request.cost_nanos is not None]
    return CallSummary(
        step=step,
        role=requests[0].role,
        provider=requests[-1].provider,
        model=origin.model,
        answered=bool(stored_answer),
        continued=origin.continued,
        seconds=round(ended_at - started_at, 1),
        usage=_total_tokens(requests),
        cost_usd=decimal_string(sum(costs)) if len(costs) == len(requests) else None,
    )


def _total_tokens(requests: Sequence[CallRow]) -> CallTokens | None:
    sent = [request for request in requests if request.basis != "released"]
    if not sent or any(None in (request.input_tokens, request.output_tokens) for request in sent):
        return None
    return CallTokens(
        input_tokens=sum(request.input_tokens or 0 for request in sent),
        output_tokens=sum(request.output_tokens or 0 for request in sent),
    )
