"""A report in each of its formats, and the files that every run leaves in its folder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

from harness.errors import HarnessError
from harness.ledger import runs
from harness.ledger.reader import LedgerReader, reading
from harness.ledger.scope import Scope
from harness.ledger.totals import Grouping, Spend
from harness.reports import documents, public
from harness.reports.layout import Depth, lay_out
from harness.reports.markdown import as_markdown
from harness.reports.page import Section
from harness.reports.report import Report, scope_of
from harness.reports.spreadsheet import as_csv
from harness.reports.terminal import print_page

Format = Literal["table", "json", "csv", "md", "html"]
_DEPTHS: dict[Format, Depth] = {"table": "screen", "md": "document", "html": "illustrated"}
_FILES: dict[str, Format] = {"txt": "table", "json": "json", "csv": "csv", "md": "md", "html": "html"}


def write_report(report: Report, form: Format, file: IO[str]) -> None:
    if form == "json":
        print(json.dumps(documents.report_document(report), indent=2), file=file)
    elif form == "csv":
        rows = [documents.spend_row(row) | {"book": report.scope.book} for row in report.spend]
        rows += [vars(tally) | {"key": tally.link, "book": "unmetered"} for tally in report.unmetered]
        file.write(as_csv([*documents.spend_row(Spend("")), "book"], rows))
    else:
        _write_page(lay_out(report, _DEPTHS[form]), form, file)


def write_public(reader: LedgerReader, scope: Scope, by: Grouping, form: Format, file: IO[str]) -> None:
    view = public.public_view(reader, scope)
    if form == "json":
        print(json.dumps(public.public_document(view, by), indent=2), file=file)
    elif form == "csv":
        rows = [public.public_figures(row) | {"book": scope.book} for row in view.spend_by(by)]
        rows += [{"key": "unmetered", "calls": view.unmetered_calls, "book": "unmetered"}] * bool(
            view.unmetered_calls
        )
        file.write(as_csv([*public.public_figures(Spend("")), "book"], rows))
    else:
        _write_page(public.public_page(view), form, file)


def leave_files(ledger: Path, run_id: str) -> None:
    with reading(ledger) as reader:
        report = Report(reader, scope_of(reader, run_id))
        for suffix, form in _FILES.items():
            with (reader.run_folder(run_id) / f"report.{suffix}").open(
                "w", encoding="utf-8", errors="replace"
            ) as file:
                write_report(report, form, file)


def leave_missing_files(ledger: Path) -> None:
    """For the runs whose process died, and so wrote no report of their own."""
    with reading(ledger) as reader:
        dead = runs.died(reader.db)
    for run in dead:
        with suppress(OSError, HarnessError):
            written = reader.run_folder(run.id) / "report.html"
            if not written.exists() or written.stat().st_mtime < (run.ended_at or 0):
                leave_files(ledger, run.id)


def print_closing(ledger: Path, run_id: str, file: IO[str]) -> None:
    with reading(ledger) as reader:
        print_page(lay_out(Report(reader, scope_of(reader, run_id)), "closing"), file)


def _write_page(page: Section, form: Format, file: IO[str]) -> None:
    if form == "table":
        print_page(page, file)
    elif form == "md":
        file.write(as_markdown(page))
    else:
        from harness.reports.html import as_html  # late, since a run would import Jinja before its first call

        file.write(as_html(page))
