"""The blocks that show the evidence on a candidate."""

from harness.reports.layout.cases import case_blocks
from harness.reports.page import Block, Listing, Table, VerdictsBlock
from harness.reports.views.candidate import CandidateDetail, MeasurementStep
from harness.text import clip, format_score, one_line

_MAX_MEASUREMENTS = 14
_MAX_METRICS_CHARACTERS = 200
_MAX_EDITS = 20
_MAX_EDIT_CHARACTERS = 10_000


def evidence_blocks(detail: CandidateDetail, *, every_measurement: bool = False) -> list[Block]:
    """Lay out a candidate's verdicts, diff and measurements.

    Without `every_measurement`, only the first few are listed, and none from a sweep of parameters. Cases are
    then only counted.
    """
    measurements = detail.measurements
    if not every_measurement:
        measurements = [step for step in measurements if not step.name.endswith("sweep")]
        measurements = measurements[:_MAX_MEASUREMENTS]
    base = "its parent" if detail.candidate.rank is None else "the leader before it"
    return [
        VerdictsBlock(detail.verdicts),
        *case_blocks(detail.cases, with_cases=every_measurement),
        Listing(f"Diff from {base}, {detail.diff_base}", detail.diff, is_diff=True),
        *failed_edit_listings(detail),
        measurements_table(detail, measurements),
    ]


def failed_edit_listings(detail: CandidateDetail) -> list[Listing]:
    """Show the edits that could not be applied, each as the diff that it asked for."""
    listings = []
    for edit in detail.failed_edits[:_MAX_EDITS]:
        lines = [
            *(f"-{line}" for line in edit.old.splitlines()),
            *(f"+{line}" for line in edit.new.splitlines()),
        ]
        text = clip("\n".join(lines), _MAX_EDIT_CHARACTERS)
        listings.append(Listing(f"The edit that it asked for in {one_line(edit.path)}", text, is_diff=True))
    return listings


def measurements_table(detail: CandidateDetail, listed: list[MeasurementStep]) -> Table:
    title = "Measurements"
    if len(listed) < len(detail.measurements):
        title += f", {len(listed)} of {len(detail.measurements)}"
    headers = ["Step", "Program", "Input", "Score", "Seed", "Metrics"]
    rows = [_measurement_row(step, detail.candidate.leader_id) for step in listed]

    workers = [step.result.worker for step in listed]
    if any(workers):
        headers.append("Worker")
        for row, worker in zip(rows, workers, strict=True):
            row.append(f"{worker.name}, in {worker.sandbox}" if worker else "")
    return Table(title, headers, rows, numbers=["Score", "Seed"])


def _measurement_row(step: MeasurementStep, leader_id: str | None) -> list[str]:
    result = step.result
    metrics = ", ".join(f"{name} = {value}" for name, value in result.metrics.items())
    return [
        " ".join(part for part in step.name.split("/") if part != leader_id),
        step.program,
        step.input,
        result.outcome if result.score is None else format_score(result.score),
        str(result.seed),
        one_line(metrics, _MAX_METRICS_CHARACTERS),
    ]
