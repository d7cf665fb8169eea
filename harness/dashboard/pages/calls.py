"""The list of a scope's calls."""

import time
from collections.abc import Sequence

from harness.dashboard.cells import Badge
from harness.dashboard.pages.lists import filter_choices, paged_list
from harness.dashboard.rendering import Content
from harness.dashboard.visit import Visit
from harness.ledger.calls import CallRow
from harness.ledger.candidates import candidate_id_of
from harness.ledger.listings import CALL_SORTS, CallFilter, list_calls
from harness.reports.layout.spend import describe_tokens
from harness.reports.page import IdCell, RunIdCell, Table
from harness.reports.phrases import describe_duration, describe_moment, exact_dollars
from harness.reports.views.transcript import RoleCall
from harness.spend.money import dollars
from harness.text import one_line

_MAX_FAULT_CHARACTERS = 120
_SORTS = {"Started": "started", "Cost": "cost", "Took": "seconds"}


def page(visit: Visit) -> Content:
    report = visit.report
    wanted = CallFilter(
        role=visit.text("role"),
        only_with_faults=bool(visit.choice("with", ["faults"])),
        words=visit.words(),
    )
    request = visit.page_request(CALL_SORTS)
    found = list_calls(visit.db, report.scope, wanted, request)
    roles = [*(spend.key for spend in report.spend.by("role")), *sorted(report.spend.unmetered_roles)]
    filters = {
        "Role": filter_choices(visit, "role", dict.fromkeys(roles)),
        "With": filter_choices(visit, "with", {"faults": None}, always=bool(report.spend.losses)),
    }
    table = calls_table("", [RoleCall(requests) for requests in found.rows])
    hint = "Search roles, models, steps and faults"
    listed = paged_list(visit, table, found, request, sorts=_SORTS, filters=filters, search_hint=hint)
    return Content(
        title="Calls", template="list.html", values={"list": listed}, scope=report.scope, tab="/calls"
    )


def calls_table(title: str, calls: Sequence[RoleCall]) -> Table:
    amounts = exact_dollars([call.known_cost for call in calls])
    rows = [
        [
            IdCell(call.first.id),
            call.first.role,
            owner_of(call.first),
            ", ".join(call.links),
            f"{len(call.requests):,}",
            describe_tokens(call.input_tokens),
            describe_tokens(call.output_tokens),
            _describe_cost(call, amount),
            describe_duration(sum(map(_seconds_so_far, call.requests))),
            describe_moment(call.first.at),
            one_line(call.faults[-1], _MAX_FAULT_CHARACTERS) if call.faults else "",
        ]
        for call, amount in zip(calls, amounts, strict=True)
    ]
    numbers = ["Requests", "Tokens in", "Tokens out", "Cost", "Took"]
    headers = ["Call", "Role", "For", "Link", *numbers, "Started", "Last fault"]
    width = len(headers) if any(call.faults for call in calls) else -1
    return Table(title, headers[:width], [row[:width] for row in rows], numbers)


def owner_of(request: CallRow) -> IdCell:
    """Return the candidate that a request was made for, or else its run."""
    candidate_id = candidate_id_of(request.run_id, request.step)
    return IdCell(candidate_id) if candidate_id else RunIdCell(request.run_id)


def _describe_cost(call: RoleCall, amount: str) -> str:
    bases = {request.basis for request in call.requests}
    if "held" in bases:
        return Badge("in flight", "live")
    if "unmetered" in bases:
        return Badge(f"{dollars(call.known_cost)} + unmetered" if call.known_cost else "unmetered", "warning")
    return Badge(f"{dollars(call.known_cost)} assumed", "warning") if "assumed" in bases else amount


def _seconds_so_far(request: CallRow) -> float:
    return time.time() - request.at if request.seconds is None else request.seconds
