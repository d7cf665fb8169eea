"""The dashboard's web application. It reads the ledger afresh for each request, and never writes to it."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.status import HTTP_404_NOT_FOUND

from harness.dashboard.access import SECURITY_HEADERS, access_middleware
from harness.dashboard.pages import PageHandler, PrivatePages, PublicPages
from harness.errors import HarnessError
from harness.ledger.reader import reading
from harness.reports.page import NoteBlock, Section
from harness.reports.render.html import MenuItem, Navigation, as_html


def dashboard_app(ledger: Path, token: str | None) -> Starlette:
    """Make the application: the private view for those who have `token`, or with None the public view."""
    pages = PublicPages() if token is None else PrivatePages(token)
    routes = [_route(path, handler, ledger=ledger, token=token) for path, handler in pages.handlers().items()]
    return Starlette(routes=routes, middleware=access_middleware(token))


def _route(path: str, handler: PageHandler, *, ledger: Path, token: str | None) -> Route:
    def endpoint(request: Request) -> Response:
        try:
            with reading(ledger) as reader:
                response = handler(reader, request)
        except HarnessError as error:
            response = _error_response(path, error, token)
        response.headers.update(SECURITY_HEADERS)
        return response

    return Route(path, endpoint)


def _error_response(path: str, error: HarnessError, token: str | None) -> Response:
    # An error may name a folder, which the public view must not show.
    message = "The ledger cannot be read." if token is None else str(error)
    if path.endswith(".json"):
        return JSONResponse({"error": message}, status_code=HTTP_404_NOT_FOUND)
    page = Section("Nothing to show", [NoteBlock(message)])
    navigation = Navigation(menu=[MenuItem("Back", "/")], token=token)
    return HTMLResponse(as_html(page, navigation), status_code=HTTP_404_NOT_FOUND)
