"""The charts of a report, as points in a box."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

from harness.ledger.candidates import Candidate, CandidateStatus
from harness.reports.page import Chart, Charts
from harness.reports.report import Report
from harness.spend.money import dollars
from harness.text import format_score

_Series = Sequence[tuple[float, int]]
_REFUSED = (CandidateStatus.KILLED, CandidateStatus.REJECTED, CandidateStatus.REVOKED)


def charts_of(report: Report) -> Charts:
    charts = [spend_chart(report.over_time, report.cap)] if report.over_time else []
    if len(report.leaders) == 1:
        [leaders] = report.leaders.values()
        charts = [_score_chart(leaders, report.over_time), *charts, _lineage(report.latest_candidates)]
    return Charts(charts)


def spend_chart(series: _Series, cap: int | None) -> Chart:
    (start, _) = series[0]
    (end, spent) = series[-1]
    x = _scale(start, end)
    y = _scale(top := max(cap or 0, spent), 0)
    lines = [("series", _steps((x(at), y(amount)) for at, amount in series))]
    lines += [("cap", f"0,{y(cap)} 100,{y(cap)}")] if cap else []
    form = "%d %b %H:%M" + ":%S" * (end - start < 600)
    first, last = (time.strftime(form, time.gmtime(at)) for at in (start, end))
    labels = [(y(amount), dollars(amount)) for amount in {top, top // 2, 0}]
    return Chart(
        "Spend over time",
        (first, f"{last} UTC"),
        labels,
        lines,
        caption="The dashed line is the cap." * bool(cap),
    )


def _score_chart(leaders: Sequence[Candidate], series: _Series) -> Chart:
    def spent_by(candidate: Candidate) -> int:
        place = bisect_right(series, candidate.ended_at or candidate.started_at, key=lambda point: point[0])
        return series[place - 1][1] if place else 0

    spent = series[-1][1] if series else 0
    scores = [leader.score or 0 for leader in leaders]
    x = _scale(0, spent)
    y = _scale(max(scores), min(scores))
    points = [(x(spent_by(leader)), y(score)) for leader, score in zip(leaders, scores, strict=True)]
    dots = [
        ("promoted", *at, _label(c))
        for c, at in zip(leaders, points, strict=True)
        if c.status == CandidateStatus.PROMOTED
    ]
    line = _steps([(0, points[0][1]), *points, (100, points[-1][1])])
    return Chart(
        "Best score against dollars",
        ("$0", dollars(spent)),
        _score_labels(scores, y),
        [("series", line)],
        dots,
    )


def _lineage(candidates: Sequence[Candidate]) -> Chart:
    # A few very bad scores would flatten the rest, so the scale is the leaders', with a margin.
    led = [c.score or 0 for c in candidates if c.rank is not None] or [0]
    margin = (max(led) - min(led)) / 2 or abs(led[0]) / 10 or 1
    scored = [c for c in candidates if c.score is not None and not c.id.endswith("-original")]
    scores = [min(max(c.score or 0, min(led) - margin), max(led) + margin) for c in scored] or [0]
    x = _scale(0, len(scored) - 1)
    y = _scale(max(scores), min(scores))
    places = {c.id: (x(order), y(scores[order])) for order, c in enumerate(scored)}
    styles = {
        c.id: "promoted"
        if c.rank is not None and c.status not in _REFUSED
        else "refused"
        if c.status in _REFUSED
        else "other"
        for c in scored
    }
    scored.sort(key=lambda c: styles[c.id] != "other")  # drawn last, so on top
    lines = [
        (
            "series" if styles[c.id] == "promoted" else "edge",
            "{},{} {},{}".format(*places[parent], *places[c.id]),
        )
        for c in scored
        for parent in (c.parent_id, c.partner_id)
        if parent in places and parent
    ]
    dots = [(styles[c.id], *places[c.id], _label(c)) for c in scored]
    caption = "Lines lead from parents. Blue led, red was refused, and far scores sit on the edge."
    return Chart("Lineage", ("earlier", "later"), _score_labels(led, y), lines, dots, caption)


def _scale(at_zero: float, at_hundred: float) -> Callable[[float], float]:
    span = at_hundred / 2 - at_zero / 2  # halved, since the whole may overflow
    return lambda value: round(100 * ((value / 2 - at_zero / 2) / span), 2) if span else 50


def _steps(points: Iterable[tuple[float, float]]) -> str:
    drawn = []
    height = None
    for x, y in points:
        drawn += [f"{x},{y if height is None else height}", f"{x},{y}"]
        height = y
    return " ".join(drawn)


def _score_labels(scores: Sequence[float], y: Callable[[float], float]) -> list[tuple[float, str]]:
    return [(y(score), f"{score:.6g}") for score in {min(scores), max(scores)}]


def _label(candidate: Candidate) -> str:
    return f"{candidate.id}: {candidate.status.replace('_', ' ')}, {format_score(candidate.score or 0)}"
