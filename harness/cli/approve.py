"""`harness approve` and `harness deny`: answer a run's request to take a costly step."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument

from harness.cli.options import JsonOption, LedgerOption
from harness.text import one_line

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
    from harness.reports.documents.run import approval_json
    from harness.reports.phrases import describe_approval, describe_moment
    from harness.runtime import control

    with Ledger.existing(ledger_folder(ledger)) as store:
        if request_id is None:
            requests = store.database.call(approvals.pending)
            lines = [
                f"Until {describe_moment(request.expires_at)}: {describe_approval(request)}"
                for request in requests
            ]
        else:
            answered = control.answer(store, request_id, decision)
            requests = [answered]
            lines = control.describe_answer(store, answered)

    if as_json:
        print(json.dumps({"approvals": [approval_json(request) for request in requests]}))
    elif lines:
        for line in lines:
            print(one_line(line, _MAX_LINE_CHARACTERS))
    else:
        print("No request is waiting.")
