"""The charts of a report, scaled to lines and dots in a box of 100 by 100."""

import time
from bisect import bisect_right
from collections.abc import Callable, Sequence

from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.totals import SpendPoint
from harness.reports.page import AxisLabel, Chart, ChartDot, ChartLine, ChartPoint, ChartsBlock
from harness.reports.phrases import as_words
from harness.reports.views.report import Report
from harness.spend.money import dollars
from harness.text import format_score

_Scale = Callable[[float], float]

_BOX_SIZE = 100
_MAX_CANDIDATES_PLOTTED = 600
_SHORT_SPAN_SECONDS = 600
_REFUSED_STATUSES = (CandidateStatus.KILLED, CandidateStatus.REJECTED, CandidateStatus.REVOKED)


def report_charts(report: Report) -> ChartsBlock:
    """Chart a report's spending. If it has one task, chart that task's scores and lineage too."""
    series = report.spend.over_time
    leaders = report.search.sole_task_leaders
    charts = []
    if leaders:
        charts.append(_score_chart(leaders, series))
    if series:
        charts.append(spend_chart(series, cap=report.cap_limit))
    if leaders:
        charts.append(_lineage_chart(report.search.latest_candidates(_MAX_CANDIDATES_PLOTTED)))
    return ChartsBlock(charts)


def spend_chart(series: Sequence[SpendPoint], *, cap: int | None) -> Chart:
    """Chart the running total of spending against time, with the cap as a level line."""
    start = series[0].at
    end = series[-1].at
    top = max(cap or 0, series[-1].spent)
    to_x = _scale(start, end)
    to_y = _scale(top, 0)

    points = [ChartPoint(to_x(point.at), to_y(point.spent)) for point in series]
    lines = [ChartLine("series", _staircase(points))]
    if cap:
        lines.append(ChartLine("cap", [ChartPoint(0, to_y(cap)), ChartPoint(_BOX_SIZE, to_y(cap))]))

    time_format = "%d %b %H:%M:%S" if end - start < _SHORT_SPAN_SECONDS else "%d %b %H:%M"
    start_label = time.strftime(time_format, time.gmtime(start))
    end_label = time.strftime(time_format, time.gmtime(end))
    return Chart(
        title="Spend over time",
        x_labels=(start_label, f"{end_label} UTC"),
        y_labels=[AxisLabel(to_y(amount), dollars(amount)) for amount in {top, top // 2, 0}],
        lines=lines,
        caption="The dashed line is the cap." if cap else "",
    )


def _score_chart(leaders: Sequence[Candidate], series: Sequence[SpendPoint]) -> Chart:
    """Chart the leader's score against the money that had been spent."""
    total_spent = series[-1].spent if series else 0
    scores = [leader.score or 0 for leader in leaders]
    to_x = _scale(0, total_spent)
    to_y = _scale(max(scores), min(scores))

    points = [
        ChartPoint(to_x(_spent_by(leader.led_from, series)), to_y(leader.score or 0)) for leader in leaders
    ]
    dots = [
        ChartDot("promoted", point, _tooltip(leader))
        for leader, point in zip(leaders, points, strict=True)
        if leader.status == CandidateStatus.PROMOTED
    ]
    edge_to_edge = [ChartPoint(0, points[0].y), *points, ChartPoint(_BOX_SIZE, points[-1].y)]
    return Chart(
        title="Best score against dollars",
        x_labels=("$0", dollars(total_spent)),
        y_labels=_score_labels(scores, to_y),
        lines=[ChartLine("series", _staircase(edge_to_edge))],
        dots=dots,
    )


def _spent_by(moment: float, series: Sequence[SpendPoint]) -> int:
    earlier_count = bisect_right(series, moment, key=lambda point: point.at)
    return series[earlier_count - 1].spent if earlier_count else 0


def _lineage_chart(candidates: Sequence[Candidate]) -> Chart:
    """Chart each scored candidate in order, with a line to it from each of its parents."""
    leader_scores = [candidate.score or 0 for candidate in candidates if candidate.rank is not None] or [0]
    plotted = [each for each in candidates if each.score is not None and not each.is_original]
    scores = _clamp_near([candidate.score or 0 for candidate in plotted], leader_scores)
    to_x = _scale(0, len(plotted) - 1)
    to_y = _scale(max(scores, default=0), min(scores, default=0))
    points = {
        candidate.id: ChartPoint(to_x(index), to_y(scores[index])) for index, candidate in enumerate(plotted)
    }

    lines = []
    dots = []
    # Leaders and refused candidates are drawn last, so that they are on top.
    for candidate in sorted(plotted, key=lambda candidate: _dot_style(candidate) != "other"):
        style = _dot_style(candidate)
        point = points[candidate.id]
        dots.append(ChartDot(style, point, _tooltip(candidate)))
        for parent_id in (candidate.parent_id, candidate.partner_id):
            if parent_id and parent_id in points:
                lines.append(
                    ChartLine("series" if style == "promoted" else "edge", [points[parent_id], point])
                )
    return Chart(
        title="Lineage",
        x_labels=("earlier", "later"),
        y_labels=_score_labels(leader_scores, to_y),
        lines=lines,
        dots=dots,
        caption="Lines lead from parents. Blue led, red was refused, and far scores sit on the edge.",
    )


def _clamp_near(scores: Sequence[float], leader_scores: Sequence[float]) -> list[float]:
    """Limit scores to the leaders' range and a margin, since a few very bad ones would flatten the rest."""
    lowest = min(leader_scores)
    highest = max(leader_scores)
    margin = (highest - lowest) / 2 or abs(leader_scores[0]) / 10 or 1
    return [min(max(score, lowest - margin), highest + margin) for score in scores]


def _dot_style(candidate: Candidate) -> str:
    if candidate.status in _REFUSED_STATUSES:
        return "refused"
    return "other" if candidate.rank is None else "promoted"


def _scale(at_start: float, at_end: float) -> _Scale:
    """Return a function that maps `at_start` to one side of the box, and `at_end` to the other."""
    # Values are halved first, since the difference of two large floats may overflow.
    half_span = at_end / 2 - at_start / 2

    def to_position(value: float) -> float:
        if not half_span:
            return _BOX_SIZE // 2
        return round(_BOX_SIZE * ((value / 2 - at_start / 2) / half_span), 2)

    return to_position


def _staircase(points: Sequence[ChartPoint]) -> list[ChartPoint]:
    """Add a corner before each point, so that the line stays level until the value changes."""
    corners = []
    previous_y = points[0].y
    for point in points:
        corners.append(ChartPoint(point.x, previous_y))
        corners.append(point)
        previous_y = point.y
    return corners


def _score_labels(scores: Sequence[float], to_y: _Scale) -> list[AxisLabel]:
    return [AxisLabel(to_y(score), f"{score:.6g}") for score in {min(scores), max(scores)}]


def _tooltip(candidate: Candidate) -> str:
    return f"{candidate.id}: {as_words(candidate.status)}, {format_score(candidate.score or 0)}"
