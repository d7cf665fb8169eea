"""Writing a ledger's reports in this process, which is faster than running the command for each."""

from io import StringIO

from harness.ledger.reader import reading
from harness.reports.formats import write_public, write_report
from harness.reports.views.public import read_public_view
from harness.reports.views.report import Report

FORMATS = ("table", "json", "csv", "md", "html")


def report_text(ledger, scope, output_format, grouping="role"):
    text = StringIO()
    with reading(ledger) as reader:
        write_report(Report(reader, scope, grouping), output_format, text)
    return text.getvalue()


def public_text(ledger, scope, output_format):
    text = StringIO()
    with reading(ledger) as reader:
        write_public(read_public_view(reader.db, scope), "model", output_format, text)
    return text.getvalue()
