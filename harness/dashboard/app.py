"""The report's pages, served live on loopback. It only reads."""

import secrets
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Send
from starlette.types import Scope as Connection

from harness.errors import HarnessError
from harness.ledger import runs
from harness.ledger.reader import LedgerReader, reading
from harness.ledger.scope import Scope
from harness.reports.detail import open_by_id
from harness.reports.documents import report_document
from harness.reports.html import Live, as_html
from harness.reports.layout import lay_out
from harness.reports.page import Note, Section
from harness.reports.public import public_document, public_page, public_view
from harness.reports.report import Report, scope_of
from harness.times import parse_moment

_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",  # the address holds the token
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}
_REFUSAL = (
    "This dashboard is private. Open the whole address that `harness dashboard` printed, "
    "with its ?token=. Each start prints a new one.\n"
)
_View = Callable[[LedgerReader, Request], Response]


class _RequireToken:
    """Refuses every request whose address lacks the token.

    It is never put in a cookie: a browser sends those to every port, and so to other users' servers.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, connection: Connection, receive: Receive, send: Send) -> None:
        given = Request(connection).query_params.get("token", "")
        if secrets.compare_digest(given.encode(), self._token):
            await self._app(connection, receive, send)
        else:
            await PlainTextResponse(_REFUSAL, 403, _HEADERS)(connection, receive, send)


def dashboard_app(ledger: Path, token: str | None) -> Starlette:
    """The private view, for those who have `token`. With None, the public view."""
    public = token is None

    def route(path: str, view: _View) -> Route:
        def answer(request: Request) -> Response:
            try:
                with reading(ledger) as reader:
                    response = view(reader, request)
            except HarnessError as error:
                message = "The ledger cannot be read." if public else str(error)
                page = Section("Nothing to show", [Note(message)])
                response = HTMLResponse(as_html(page, Live([("Back", "/")], token)), 404)
                response = JSONResponse({"error": message}, 404) if path.endswith(".json") else response
            response.headers.update(_HEADERS)
            return response

        return Route(path, answer)

    views: dict[str, _View] = {"/": _report, "/report.json": _report_json, "/show/{id}": _show}
    views = {"/": _public, "/report.json": _public_json} if public else views
    # Or a web page could read it, by pointing a name of its own at this machine.
    only_ours = Middleware(
        TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"], www_redirect=False
    )
    guards = [only_ours] if token is None else [only_ours, Middleware(_RequireToken, token)]
    return Starlette(routes=[route(*each) for each in views.items()], middleware=guards)


def _asked_for(reader: LedgerReader, request: Request) -> Report:
    asked = request.query_params
    since = parse_moment(asked["since"]) if "since" in asked else None
    return Report(reader, scope_of(reader, asked.get("run"), asked.get("task"), since, "all" in asked))


def _report(reader: LedgerReader, request: Request) -> Response:
    report = _asked_for(reader, request)
    return HTMLResponse(as_html(lay_out(report, "illustrated"), _menu(reader, request, report.scope.run)))


def _report_json(reader: LedgerReader, request: Request) -> Response:
    return JSONResponse(report_document(_asked_for(reader, request)))


def _show(reader: LedgerReader, request: Request) -> Response:
    page, document = open_by_id(reader, request.path_params["id"])
    return HTMLResponse(as_html(page, _menu(reader, request, document["run_id"])))


def _public(reader: LedgerReader, _: Request) -> Response:
    return HTMLResponse(as_html(public_page(public_view(reader, Scope())), Live([])))


def _public_json(reader: LedgerReader, _: Request) -> Response:
    return JSONResponse(public_document(public_view(reader, Scope()), "model"))


def _menu(reader: LedgerReader, request: Request, run_id: str | None) -> Live:
    menu = [("Latest run", "/"), ("Last 24 hours", "/?since=24h"), ("All runs", "/?all")]
    if run_id and (run := runs.find(reader.db, run_id)):
        menu += [("This task's runs", f"/?{urlencode({'task': run.task})}")] if run.kind == "research" else []
        menu.append(("This run's candidates and calls", f"/show/{run.id}"))
    return Live(menu, request.query_params["token"])
