"""harness approve and harness deny"""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument

from harness.cli.options import JsonOption, LedgerOption
from harness.errors import ConfigError
from harness.text import one_line

_Id = Annotated[str | None, Argument(metavar="[ID]", help="With none, those that wait are listed.")]


def approve(request: _Id = None, as_json: JsonOption = False, ledger: LedgerOption = None) -> None:
    """Let a costly step run once, on one candidate."""
    _answer(request, "approved", as_json, ledger)


def deny(request: _Id = None, as_json: JsonOption = False, ledger: LedgerOption = None) -> None:
    """Refuse a costly step. Its candidate is not promoted."""
    _answer(request, "denied", as_json, ledger)


def _answer(
    request: str | None, state: Literal["approved", "denied"], as_json: bool, ledger: Path | None
) -> None:
    from harness.ledger import approvals, runs
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.reports.documents import approval_json
    from harness.reports.phrases import describe_moment, describe_request
    from harness.spend.money import dollars

    with Ledger.existing(ledger_folder(ledger)) as store:
        call = store.database.call
        if request is None:
            shown = call(approvals.pending)
            lines = [f"Until {describe_moment(each.expires_at)}: {describe_request(each)}" for each in shown]
        elif not (found := call(approvals.answer, request, state)):
            raise ConfigError(f"no request {request!r}; harness approve lists those that wait")
        elif found.state != state:
            raise ConfigError(f"request {found.id} is {found.state}, and can no longer be answered")
        else:
            shown = [found]
            run = call(runs.find, found.candidate_id.partition("-")[0])
            price = dollars(found.price_nanos)
            lines = [f"{state.capitalize()}: {found.name} on {found.candidate_id}, for {price}."]
            if run and run.status != "running":
                lines += [
                    f"To carry on: harness resume {run.id}" + ", or wait for a tick" * bool(run.schedule_id)
                ]
    if as_json:
        print(json.dumps({"approvals": [approval_json(each) for each in shown]}))
    else:
        print("\n".join(one_line(line, 1500) for line in lines) or "No request is waiting.")
