"""Running the live check as one run in the ledger, and gathering its results."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.doctor.check import Check
from harness.doctor.live.plan import LiveRequest, plan_requests, priority
from harness.doctor.live.result import LiveResult
from harness.doctor.live.sender import LiveSender
from harness.doctor.live.verdict import check_role, exit_code_for
from harness.doctor.setup import Setup
from harness.errors import BudgetExhaustedError, HarnessError, LinkError
from harness.ledger.runs import NewRun
from harness.reports.phrases import describe_bill
from harness.reports.summary import RunSummary
from harness.routing.connect import open_adapters
from harness.routing.fixes import fix_for
from harness.routing.table import RouteTable
from harness.runtime.context import RunContext
from harness.runtime.workflow import run_workflow
from harness.workspace.host import SandboxHost


@dataclass(frozen=True, kw_only=True)
class LiveReport:
    """All that the live check found."""

    cap: int
    results: list[LiveResult]
    """One for each role and each of its links that is set up, in the table's order."""
    checks: list[Check]
    """What the results mean for each role of a research run."""
    summary: RunSummary | None
    """None if there was nothing to send, so that no run was made."""
    exit_code: int

    @property
    def bill(self) -> str | None:
        return f"{describe_bill(self.summary)} (run {self.summary.run.id})" if self.summary else None


async def check_live(
    table: RouteTable, setup: Setup, ledger_folder: Path, *, cap: int, makes_images: bool
) -> LiveReport:
    """Send a small request to each link that passed its probe, within `cap` and the standing caps."""
    requests = plan_requests(table, setup.contracts, setup.probes)
    distinct: dict[Hashable, LiveRequest] = {}
    for request in sorted(requests, key=priority):
        distinct.setdefault(request.settings, request)

    by_step: dict[str, LiveResult] = {}
    to_send: list[LiveRequest] = []
    for request in distinct.values():
        if withheld := _withhold(table, setup, request, to_send, makes_images=makes_images):
            by_step[request.call.step] = withheld
        else:
            to_send.append(request)

    async def workflow(run: RunContext) -> None:
        async with open_adapters(table, SandboxHost([ledger_folder])) as adapters:
            await LiveSender(run, table, adapters, by_step).send_all(to_send)

    new_run = NewRun(kind="doctor", task=str(table.source), budget=cap)
    outcome = await run_workflow(ledger_folder, new_run, workflow) if to_send else None
    stop = outcome.stop if outcome else None
    results = [_result_for(request, distinct[request.settings], by_step, stop) for request in requests]

    roles = dict.fromkeys(request.role for request in requests if request.call.contract.is_research)
    contracts = [setup.contracts[role] for role in roles]
    checks = [check_role(contract, results) for contract in contracts]
    exit_code = exit_code_for(contracts, results)
    if stop and not isinstance(stop, BudgetExhaustedError):
        checks.append(Check(section="live", name="stopped", status="problem", detail=str(stop)))
        exit_code = stop.exit_code
    summary = outcome.summary if outcome else None
    return LiveReport(cap=cap, results=results, checks=checks, summary=summary, exit_code=exit_code)


def _withhold(
    table: RouteTable,
    setup: Setup,
    request: LiveRequest,
    to_send: Sequence[LiveRequest],
    *,
    makes_images: bool,
) -> LiveResult | None:
    """The result of a request that is not to be sent, whatever the cap. None if it is to be sent."""
    link = request.link
    probe = setup.probes[link]
    if isinstance(probe, LinkError):
        detail = f"its free probe failed: {probe}"
        return LiveResult(request=request, status="failed", detail=detail, fix=fix_for(table, link, probe))
    if request.call.request.wants_image and not makes_images:
        detail = "there is no small request for an image, which costs its full price"
        return LiveResult(request=request, status="not_tried", detail=detail, fix="give --budget")
    # No cap limits unmetered calls, and each one uses up some of the daily allowance that a run needs.
    if request.is_unmetered and not request.call.contract.is_research:
        for other in to_send:
            if str(other.link) == str(link):
                detail = f"to spare the daily allowance, this model is tried only for the {other.role}"
                return LiveResult(request=request, status="not_tried", detail=detail)
    return None


def _result_for(
    request: LiveRequest, sent: LiveRequest, by_step: dict[str, LiveResult], stop: HarnessError | None
) -> LiveResult:
    """The result for `request`, for which `sent` stood. The cost is shown only with `sent`."""
    result = by_step.get(sent.call.step)
    if result is None:
        return LiveResult(request=request, status="not_tried", detail=f"it has no result: {stop}")
    if request is sent:
        return result
    same_as = None if result.seconds is None else sent.role
    return replace(result, request=request, spend=None, same_as=same_as)
