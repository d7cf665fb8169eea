"""The report that every run leaves in its folder."""

from harness.reports.documents import report_json
from harness.reports.summary import RunSummary
from harness.reports.terminal import print_report


def write_report(summary: RunSummary) -> None:
    (summary.folder / "report.json").write_text(report_json(summary) + "\n")
    with (summary.folder / "report.txt").open("w", encoding="utf-8") as file:
        print_report(summary, file)
