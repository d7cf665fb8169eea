"""The report that every run leaves in its folder."""

import json

from harness.reports.documents import run_report
from harness.reports.summary import RunSummary
from harness.reports.terminal import print_run


def write_report(summary: RunSummary) -> None:
    (summary.folder / "report.json").write_text(json.dumps(run_report(summary), indent=2) + "\n")
    with (summary.folder / "report.txt").open("w", encoding="utf-8") as file:
        print_run(summary, file)
