"""The page of whatever an id names: a run, a candidate or a call."""

from starlette.status import HTTP_404_NOT_FOUND

from harness.dashboard.addresses import show_address
from harness.dashboard.cells import Link
from harness.dashboard.pages.calls import owner_of
from harness.dashboard.pages.candidate import candidate_page
from harness.dashboard.pages.overview import overview_of
from harness.dashboard.rendering import Content
from harness.dashboard.visit import PageError, Visit
from harness.errors import ConfigError
from harness.ledger import runs
from harness.reports.layout.detail import call_page
from harness.reports.views.detail import CallView, CandidateView, find_detail
from harness.reports.views.report import Report
from harness.reports.views.scope import scope_of
from harness.text import one_line


def page(visit: Visit) -> Content:
    wanted_id = visit.request.path_params["id"]
    if run := runs.find(visit.db, wanted_id):
        return overview_of(visit, Report(visit.reader, scope_of(run)))
    try:
        view = find_detail(visit.reader, wanted_id)
    except ConfigError:
        message = f"This ledger has no run, candidate or call {one_line(wanted_id)!r}."
        raise PageError(message, HTTP_404_NOT_FOUND) from None
    if isinstance(view, CandidateView):
        return candidate_page(visit, view)
    assert isinstance(view, CallView)
    return _call_content(view, is_raw="raw" in visit.query)


def _call_content(view: CallView, *, is_raw: bool) -> Content:
    first = view.transcript.call.first
    belongs_to: list[str] = [owner_of(first)]
    if is_raw:
        belongs_to.insert(0, Link(f"call {first.id}", show_address(first.id)))
    section = call_page(view, "folded", raw=is_raw)
    return Content(
        title=section.title,
        template="call.html",
        values={"blocks": section.blocks, "belongs_to": belongs_to},
        scope=scope_of(view.run),
        tab="/calls",
    )
