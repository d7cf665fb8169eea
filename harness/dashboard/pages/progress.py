"""How the score has moved: against dollars, against time, and from parent to child."""

from harness.dashboard.cells import task_link
from harness.dashboard.frame import Choice
from harness.dashboard.pages.lineage import read_lineage
from harness.dashboard.rendering import Content
from harness.dashboard.visit import Visit
from harness.ledger import runs
from harness.ledger.sampling import ALL_NUMBERS, NumberRange, Sample
from harness.reports.layout.charts import ScoreHistory
from harness.reports.layout.search import funnel_table
from harness.reports.page import NoteBlock, Table
from harness.reports.phrases import describe_gain

_LINEAGE_DEPTH = 8


def page(visit: Visit) -> Content:
    report = visit.report
    results = report.search.results
    if len(results) != 1:
        rows = [
            [task_link(task, report.scope.mode), describe_gain(result.baseline_score, result.best.score)]
            for task, result in results.items()
        ]
        note = "Each task has its own scale, so choose one." if rows else "Nothing has been measured yet."
        values = {"blocks": [NoteBlock(note), Table("Tasks", ["Task", "Score"], rows)]}
        return Content(
            title="Progress", template="plain.html", values=values, scope=report.scope, tab="/progress"
        )

    within = NumberRange(visit.number("from") or ALL_NUMBERS.first, visit.number("to") or ALL_NUMBERS.last)
    shows_all = visit.choice("scores", ["all"]) == "all"
    history = ScoreHistory(report, within, clamp_outliers=not shows_all)
    [result] = results.values()
    run = runs.find(visit.db, result.best.run_id)
    assert run
    return Content(
        title="Progress",
        template="progress.html",
        scope=report.scope,
        tab="/progress",
        values={
            "charts": [history.against("dollars"), history.against("time"), history.against("order")],
            "filters": {
                "Candidates": _zoom_choices(visit, history.sample, is_zoomed=within != ALL_NUMBERS),
                "Scores": [
                    Choice("near the best", visit.address_with(scores=None), not shows_all),
                    Choice("all", visit.address_with(scores="all"), shows_all),
                ],
            },
            "funnel": funnel_table(report.search.funnel),
            "lineage": read_lineage(visit, result.best, run, depth=_LINEAGE_DEPTH),
            "promotions": visit.link("/candidates", outcome="promoted"),
        },
    )


def _zoom_choices(visit: Visit, sample: Sample, *, is_zoomed: bool) -> list[Choice]:
    def choice(label: str, first: int | None, last: int | None) -> Choice:
        is_current = first is None and not is_zoomed
        return Choice(label, visit.address_with(**{"from": first, "to": last}), is_current)

    choices = [choice("all", None, None)]
    if len(sample.points) > 2:
        first = sample.points[0].number
        last = sample.points[-1].number
        middle = (first + last) // 2
        choices.append(choice("zoom to the earlier half", first, middle))
        choices.append(choice("zoom to the later half", middle + 1, visit.number("to")))
    return choices
