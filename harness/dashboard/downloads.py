"""The files that the dashboard hands out: a report in any format, and a candidate's files and diff."""

import stat
from io import BytesIO, StringIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from starlette.responses import JSONResponse, Response
from starlette.status import HTTP_404_NOT_FOUND

from harness.dashboard.visit import PageError, Visit
from harness.files import Files
from harness.ledger import candidates
from harness.ledger.candidates import Candidate
from harness.reports.documents.report import report_document
from harness.reports.formats import Format, write_report
from harness.reports.views.changes import changed_files, patch_of
from harness.reports.views.report import Report
from harness.text import clean_text

_SAVED_FORMATS: dict[str, Format] = {"html": "html", "md": "md", "csv": "csv"}


def report(visit: Visit) -> Response:
    """Give what `harness report` would, for the scope that the address names."""
    suffix = visit.request.path_params["format"]
    found = Report(visit.reader, visit.named_scope())
    if suffix == "json":
        return JSONResponse(report_document(found))
    if suffix not in _SAVED_FORMATS:
        raise PageError("A report comes as html, md, csv or json.", HTTP_404_NOT_FOUND)
    write_report(found, _SAVED_FORMATS[suffix], text := StringIO())
    return _attachment(f"report.{suffix}", clean_text(text.getvalue()).encode())


def candidate_files(visit: Visit) -> Response:
    """Give the files in which a candidate differs from the user's own program."""
    candidate = _candidate_with_files(visit)
    return _attachment(f"{candidate.id}.zip", _zipped(changed_files(visit.reader, candidate)))


def candidate_diff(visit: Visit) -> Response:
    """Give a candidate's whole diff from the user's own program, for `git apply`."""
    candidate = _candidate_with_files(visit)
    return _attachment(f"{candidate.id}.diff", patch_of(visit.reader, candidate))


def _candidate_with_files(visit: Visit) -> Candidate:
    candidate = candidates.find(visit.db, visit.request.path_params["id"])
    if not (candidate and candidate.commit_id):
        raise PageError("This ledger has no files for such a candidate.", HTTP_404_NOT_FOUND)
    return candidate


def _zipped(files: Files) -> bytes:
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for path, file in files.items():
            # A link is stored as a plain file, so that unpacking cannot be led outside its folder.
            entry = ZipInfo(clean_text(path))
            entry.external_attr = (stat.S_IFREG | (0o755 if file.executable else 0o644)) << 16
            archive.writestr(entry, file.content, ZIP_DEFLATED)
    return buffer.getvalue()


def _attachment(name: str, content: bytes) -> Response:
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")
