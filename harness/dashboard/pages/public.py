"""The public view, which shows the spending of all real runs, whatever a request asks for."""

from starlette.responses import JSONResponse, Response

from harness.dashboard.rendering import Content
from harness.dashboard.visit import Visit
from harness.ledger.scope import Scope
from harness.reports.documents.public import public_document
from harness.reports.layout.public import public_page
from harness.reports.views.public import read_public_view


def page(visit: Visit) -> Content:
    section = public_page(read_public_view(visit.db, Scope()))
    return Content(title=section.title, template="plain.html", values={"blocks": section.blocks})


def document(visit: Visit) -> Response:
    return JSONResponse(public_document(read_public_view(visit.db, Scope()), "model"))
