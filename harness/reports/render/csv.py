"""A report's spending as CSV, for a spreadsheet. The `book` column says whether a row's money is real."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from io import StringIO

from harness.ledger.totals import Spend
from harness.reports.documents.public import public_spend_json
from harness.reports.documents.report import spend_json
from harness.reports.views.public import PublicView
from harness.reports.views.report import Report
from harness.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def report_csv(report: Report) -> str:
    """Write a row for each group of metered calls, then one for each unmetered link."""
    rows = [{**spend_json(row), "book": report.scope.mode} for row in report.spend_rows]
    for usage in report.spend.unmetered:
        rows.append({**asdict(usage), "key": usage.link, "book": "unmetered"})
    return _as_csv([*spend_json(Spend("")), "book"], rows)


def public_csv(view: PublicView, grouping: str) -> str:
    """Write a row for each group of metered calls, then one for all unmetered calls."""
    mode = "rehearsal" if view.rehearsal else "real"
    rows = [{**public_spend_json(row), "book": mode} for row in view.spend_by(grouping)]
    if view.unmetered_calls:
        rows.append({"key": "unmetered", "calls": view.unmetered_calls, "book": "unmetered"})
    return _as_csv([*public_spend_json(Spend("")), "book"], rows)


def _as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    text = StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({column: _safe_cell(value) for column, value in row.items()})
    return text.getvalue()


def _safe_cell(value: object) -> object:
    """Put a quote before text that begins like a formula, since a spreadsheet would run it."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{printable(value)}"
    return printable(value)
