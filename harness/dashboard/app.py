"""The dashboard's web application: what it serves at each address.

Each request reads the ledger afresh. Only an action writes to it.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.status import HTTP_200_OK, HTTP_404_NOT_FOUND, HTTP_503_SERVICE_UNAVAILABLE

from harness.dashboard import downloads
from harness.dashboard.access import access_middleware, security_headers
from harness.dashboard.actions import ACTIONS, act
from harness.dashboard.activity import ActivityTracker
from harness.dashboard.frame import Frame, read_frame
from harness.dashboard.pages import calls, candidates, money, overview, progress, public, runs, show
from harness.dashboard.rendering import Content, as_document, as_fragment
from harness.dashboard.visit import PageError, Visit
from harness.errors import HarnessError
from harness.ledger.reader import reading

_Handler = Callable[[Visit], Content | Response]

_PUBLIC_HANDLERS: dict[str, _Handler] = {"/": public.page, "/report.json": public.document}
_PRIVATE_HANDLERS: dict[str, _Handler] = {
    "/": overview.page,
    "/progress": progress.page,
    "/candidates": candidates.page,
    "/calls": calls.page,
    "/money": money.page,
    "/runs": runs.page,
    "/show/{id}": show.page,
    "/download/{id}.zip": downloads.candidate_files,
    "/download/{id}.diff": downloads.candidate_diff,
    "/report.{format}": downloads.report,
}


def dashboard_app(ledger: Path, token: str | None) -> Starlette:
    """Make the application: the private view for those who have `token`, or with None the public view."""
    site = _Site(ledger, is_public=token is None)
    handlers = _PUBLIC_HANDLERS if token is None else _PRIVATE_HANDLERS
    routes = [Route(path, partial(site.respond, handler)) for path, handler in handlers.items()]
    if token is not None:
        routes += [
            Route(path, partial(act, ledger, kind), methods=["POST"]) for path, kind in ACTIONS.items()
        ]
    routes.append(Route("/{path:path}", partial(site.respond, _no_such_page)))
    return Starlette(routes=routes, middleware=access_middleware(token))


class _Site:
    """Turns what a handler returns, or the error that it raises, into a response."""

    def __init__(self, ledger: Path, *, is_public: bool) -> None:
        self._ledger = ledger
        self._is_public = is_public
        self._tracker = ActivityTracker()

    def respond(self, handler: _Handler, request: Request) -> Response:
        try:
            with reading(self._ledger) as reader:
                response = self._visit(handler, Visit(reader, request, self._tracker))
        except HarnessError as error:
            # An error may name a folder, which the public view must not show.
            message = "The ledger cannot be read." if self._is_public else str(error)
            frame = None if self._is_public else Frame()
            response = self._error(request, PageError(message, HTTP_503_SERVICE_UNAVAILABLE), frame)
        response.headers.update(security_headers(is_public=self._is_public))
        return response

    def _visit(self, handler: _Handler, visit: Visit) -> Response:
        try:
            found = handler(visit)
        except PageError as error:
            return self._error(visit.request, error, self._frame(visit, None))
        if isinstance(found, Response):
            return found
        return self._page(visit.request, found, self._frame(visit, found), HTTP_200_OK)

    def _frame(self, visit: Visit, content: Content | None) -> Frame | None:
        return None if self._is_public else read_frame(visit, content)

    def _error(self, request: Request, error: PageError, frame: Frame | None) -> Response:
        if request.url.path.endswith(".json"):
            return JSONResponse({"error": str(error)}, error.status)
        content = Content(title="Nothing to show", template="error.html", values={"message": str(error)})
        return self._page(request, content, frame, error.status)

    def _page(self, request: Request, content: Content, frame: Frame | None, status: int) -> Response:
        html = as_fragment(content, frame)
        if "x-fragment" not in request.headers:  # our script has the rest already
            html = as_document(html, title=content.title, is_public=self._is_public)
        return HTMLResponse(html, status)


def _no_such_page(_visit: Visit) -> Content:
    raise PageError("There is no page at this address.", HTTP_404_NOT_FOUND)
