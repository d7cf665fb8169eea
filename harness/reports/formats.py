"""Writing a report in a chosen format, and the report files that every run leaves in its folder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

from harness.errors import HarnessError
from harness.ledger import runs
from harness.ledger.reader import reading
from harness.ledger.totals import Grouping
from harness.reports.documents.public import public_document
from harness.reports.documents.report import report_document
from harness.reports.layout.closing import closing_page
from harness.reports.layout.public import public_page
from harness.reports.layout.report import report_page
from harness.reports.page import Section
from harness.reports.render.csv import public_csv, report_csv
from harness.reports.render.markdown import as_markdown
from harness.reports.views.public import PublicView
from harness.reports.views.report import Report
from harness.reports.views.scope import resolve_scope

Format = Literal["table", "json", "csv", "md", "html"]

_FILE_NAMES: dict[Format, str] = {
    "table": "report.txt",
    "json": "report.json",
    "csv": "report.csv",
    "md": "report.md",
    "html": "report.html",
}


def write_report(report: Report, output_format: Format, file: IO[str]) -> None:
    """Write the full report."""
    if output_format == "json":
        print(json.dumps(report_document(report), indent=2), file=file)
    elif output_format == "csv":
        file.write(report_csv(report))
    else:
        _write_page(report_page(report, output_format), output_format, file)


def write_public(view: PublicView, grouping: Grouping, output_format: Format, file: IO[str]) -> None:
    """Write the public view. A page shows every grouping, and JSON and CSV show the chosen one."""
    if output_format == "json":
        print(json.dumps(public_document(view, grouping), indent=2), file=file)
    elif output_format == "csv":
        file.write(public_csv(view, grouping))
    else:
        _write_page(public_page(view), output_format, file)


def _write_page(page: Section, output_format: Format, file: IO[str]) -> None:
    if output_format == "table":
        from harness.reports.render.terminal import print_page  # late, since rich is slow to import

        print_page(page, file)
    elif output_format == "md":
        file.write(as_markdown(page))
    else:
        # Imported late, or a run would wait for Jinja before its first call.
        from harness.reports.render.html import as_html

        file.write(as_html(page))


def print_closing(ledger: Path, run_id: str, file: IO[str]) -> None:
    """Print the short report that ends a run."""
    with reading(ledger) as reader:
        report = Report(reader, resolve_scope(reader, run_id=run_id))
        _write_page(closing_page(report), "table", file)


def leave_files(ledger: Path, run_id: str) -> None:
    """Write a run's report into its folder, in every format."""
    with reading(ledger) as reader:
        report = Report(reader, resolve_scope(reader, run_id=run_id))
        for output_format, name in _FILE_NAMES.items():
            path = reader.run_folder(run_id) / name
            # A report names folders, whose names need not be valid UTF-8.
            with path.open("w", encoding="utf-8", errors="replace") as file:
                write_report(report, output_format, file)


def leave_missing_files(ledger: Path) -> None:
    """Write the report files of each run whose process died before it could write its own."""
    with reading(ledger) as reader:
        dead_runs = runs.died(reader.db)
    for run in dead_runs:
        with suppress(OSError, HarnessError):
            last_file = reader.run_folder(run.id) / _FILE_NAMES["html"]
            if not last_file.exists() or last_file.stat().st_mtime < (run.ended_at or 0):
                leave_files(ledger, run.id)
