"""What the dashboard serves at each address. The public view and the private view share no page."""

from collections.abc import Callable
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from harness.dashboard.progress import ProgressTracker
from harness.ledger.reader import LedgerReader
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope
from harness.reports.documents import public_document, report_document
from harness.reports.layout.detail import detail_page
from harness.reports.layout.public import public_page
from harness.reports.layout.report import report_page
from harness.reports.render.html import MenuItem, Navigation, as_html
from harness.reports.views.detail import find_detail
from harness.reports.views.public import read_public_view
from harness.reports.views.report import Report
from harness.reports.views.scope import resolve_scope
from harness.times import parse_moment

PageHandler = Callable[[LedgerReader, Request], Response]


class PublicPages:
    """The public view, which shows the spending of all real runs, whatever a request asks for."""

    def handlers(self) -> dict[str, PageHandler]:
        return {"/": self._report, "/report.json": self._report_json}

    def _report(self, reader: LedgerReader, _request: Request) -> Response:
        view = read_public_view(reader.db, Scope())
        return HTMLResponse(as_html(public_page(view), Navigation()))

    def _report_json(self, reader: LedgerReader, _request: Request) -> Response:
        view = read_public_view(reader.db, Scope())
        return JSONResponse(public_document(view, "model"))


class PrivatePages:
    """The private view: any report, what a running search's lanes are doing, and any candidate or call."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._tracker = ProgressTracker()

    def handlers(self) -> dict[str, PageHandler]:
        return {"/": self._report, "/report.json": self._report_json, "/show/{id}": self._detail}

    def _report(self, reader: LedgerReader, request: Request) -> Response:
        report = _requested_report(reader, request)
        run = report.run
        progress = self._tracker.progress_of(run, reader.run_folder(run.id)) if run else None
        return HTMLResponse(as_html(report_page(report, "illustrated", progress), self._navigation(run)))

    def _report_json(self, reader: LedgerReader, request: Request) -> Response:
        return JSONResponse(report_document(_requested_report(reader, request)))

    def _detail(self, reader: LedgerReader, request: Request) -> Response:
        view = find_detail(reader, request.path_params["id"])
        page = detail_page(view, "folded", raw="raw" in request.query_params)
        return HTMLResponse(as_html(page, self._navigation(view.run)))

    def _navigation(self, run: RunRow | None) -> Navigation:
        """Return the menu for a page. `run` is the run that the page is about, if there is one."""
        menu = [
            MenuItem("Latest run", "/"),
            MenuItem("Last 24 hours", "/?since=24h"),
            MenuItem("All runs", "/?all"),
        ]
        if run and run.kind == "research":
            menu.append(MenuItem("This task's runs", f"/?{urlencode({'task': run.task})}"))
        if run:
            menu.append(MenuItem("This run's candidates and calls", f"/show/{run.id}"))
        return Navigation(menu=menu, token=self._token)


def _requested_report(reader: LedgerReader, request: Request) -> Report:
    query = request.query_params
    scope = resolve_scope(
        reader,
        run_id=query.get("run"),
        task=query.get("task"),
        since=parse_moment(query["since"]) if "since" in query else None,
        everything="all" in query,
    )
    return Report(reader, scope)
