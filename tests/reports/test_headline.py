"""The facts at the top of a report."""

from harness.ledger import runs
from harness.ledger.runs import NewRun
from harness.ledger.scope import Scope
from harness.ledger.store import Ledger
from tests.reports.writing import report_text


def test_a_pair_run_in_a_tasks_folder_adds_no_warning_about_the_scorer(tmp_path):
    settings = {"direction": "maximize", "sandbox": "bubblewrap", "format": "harness"}
    with Ledger(tmp_path / "ledger") as ledger:
        ledger.database.call(runs.start, "search", NewRun("research", "/project", 1, settings=settings))
        ledger.database.call(runs.start, "review", NewRun("pair", "/project", 1))
    report = report_text(ledger.folder, Scope(), "table")
    assert "higher is better" in report
    assert "Warning" not in report
