"""`harness approve` and `harness deny`: answer a run's request to take a costly step."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

from harness.cli.options import JsonOption, LedgerOption
from harness.errors import ConfigError
from harness.text import one_line

if TYPE_CHECKING:
    from harness.ledger.approvals import Approval
    from harness.ledger.store import Ledger

_MAX_LINE_CHARACTERS = 1500

_Decision = Literal["approved", "denied"]
_RequestId = Annotated[str | None, Argument(metavar="[ID]", help="With none, those that wait are listed.")]


def approve(request: _RequestId = None, as_json: JsonOption = False, ledger: LedgerOption = None) -> None:
    """Let a costly step run once, on one candidate."""
    _answer_or_list(request, "approved", as_json=as_json, ledger=ledger)


def deny(request: _RequestId = None, as_json: JsonOption = False, ledger: LedgerOption = None) -> None:
    """Refuse a costly step. Its candidate is not promoted."""
    _answer_or_list(request, "denied", as_json=as_json, ledger=ledger)


def _answer_or_list(
    request_id: str | None, decision: _Decision, *, as_json: bool, ledger: Path | None
) -> None:
    """Record the decision on one request. With no id, list the requests that wait."""
    from harness.ledger import approvals
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.reports.documents import approval_json
    from harness.reports.phrases import describe_moment, describe_request

    with Ledger.existing(ledger_folder(ledger)) as store:
        if request_id is None:
            requests = store.database.call(approvals.pending)
            lines = [
                f"Until {describe_moment(request.expires_at)}: {describe_request(request)}"
                for request in requests
            ]
        else:
            answered = _record_decision(store, request_id, decision)
            requests = [answered]
            lines = _describe_decision(store, answered)

    if as_json:
        print(json.dumps({"approvals": [approval_json(request) for request in requests]}))
    elif lines:
        for line in lines:
            print(one_line(line, _MAX_LINE_CHARACTERS))
    else:
        print("No request is waiting.")


def _record_decision(store: "Ledger", request_id: str, decision: _Decision) -> "Approval":
    from harness.ledger import approvals

    request = store.database.call(approvals.answer, request_id, decision)
    if not request:
        raise ConfigError(f"no request {request_id!r}; harness approve lists those that wait")
    if request.state != decision:
        raise ConfigError(f"request {request.id} is {request.state}, and can no longer be answered")
    return request


def _describe_decision(store: "Ledger", request: "Approval") -> list[str]:
    """Say what was decided and, if the run has stopped, how to carry it on."""
    from harness.ledger import runs
    from harness.spend.money import dollars

    price = dollars(request.price_nanos)
    lines = [f"{request.state.capitalize()}: {request.name} on {request.candidate_id}, for {price}."]
    run_id = request.candidate_id.partition("-")[0]
    run = store.database.call(runs.find, run_id)
    if run and run.status != "running":
        hint = f"To carry on: harness resume {run.id}"
        if run.schedule_id:
            hint += ", or wait for a tick"
        lines.append(hint)
    return lines
