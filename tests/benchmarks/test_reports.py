"""The made-up ledger on which `make bench-reports` times a report."""

from io import StringIO

from benchmarks.reports import fill_ledger
from harness.ledger.reader import reading
from harness.ledger.scope import Scope
from harness.reports.formats import write_report
from harness.reports.views.report import Report


def test_its_runs_give_a_report_with_their_best_score(tmp_path):
    fill_ledger(tmp_path / "ledger", run_count=2)
    printed = StringIO()
    with reading(tmp_path / "ledger") as reader:
        write_report(Report(reader, Scope()), "table", printed)
    assert "0 -> 800" in printed.getvalue()
