"""The charts of a report and of the dashboard, as series of points. `render/web/charts.js` draws them."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from harness.ledger import spend_history
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.sampling import ALL_NUMBERS, CandidatePoint, NumberRange, sample_candidates
from harness.ledger.spend_history import SpendPoint
from harness.reports.page import Chart, ChartsBlock, Point, Series
from harness.reports.views.report import Report
from harness.spend.money import NANOS_PER_USD
from harness.text import as_words, format_score, one_line

_Against = Literal["dollars", "time", "order"]

_TITLES = {"dollars": "Score against dollars", "time": "Score against time", "order": "Lineage"}
_DOT_LABELS = {"promoted": "Promoted", "refused": "Refused", "other": "Other", "unscored": "No score"}
_REFUSED_STATUSES = (CandidateStatus.KILLED, CandidateStatus.REJECTED, CandidateStatus.REVOKED)
_MAX_IDEA_CHARACTERS = 48
_MIN_REQUESTS_TO_CHART = 10
_MAX_CAP_TO_SPEND = 4  # under a higher cap, the spend would be a flat line
_DOLLAR_PLACES = 6


def report_charts(report: Report) -> ChartsBlock:
    """Chart a report's spending. If it has one task, chart that task's scores and lineage too."""
    charts = []
    if len(report.search.results) == 1:
        history = ScoreHistory(report)
        charts = [history.against("dollars"), history.against("time"), history.against("order")]
    # A few requests are not worth the size of the chart library in a file.
    if (charts or report.spend.total.calls >= _MIN_REQUESTS_TO_CHART) and report.spend.over_time:
        charts.append(spend_chart(report.spend.over_time, cap=report.cap_limit))
    return ChartsBlock(charts)


def spend_chart(history: Sequence[SpendPoint], *, cap: int | None, in_utc: bool = False) -> Chart:
    """Chart the running total of spending against time, with the cap once that is near."""
    points = [Point(x=each.at if in_utc else _local(each.at), y=_usd(each.spent)) for each in history]
    series = [Series(label="Spent", style="area", points=points)]
    if cap and cap <= _MAX_CAP_TO_SPEND * history[-1].spent:
        series.append(_level("Cap", _usd(cap), points[0]["x"], points[-1]["x"]))
    caption = "Days are in UTC." if in_utc else _describe_zone()
    return Chart(title="Spend over time", x="time", y="dollars", series=series, caption=caption)


class ScoreHistory:
    """A task's candidates and leaders, to be charted. The report must have a result for just one task."""

    def __init__(
        self, report: Report, within: NumberRange = ALL_NUMBERS, *, clamp_outliers: bool = True
    ) -> None:
        """With `clamp_outliers`, a score that is far from the leaders' is drawn on the chart's edge."""
        [(task, self._result)] = report.search.results.items()
        self._report = report
        self._is_whole = within == ALL_NUMBERS
        leaders = report.search.leaders[task]
        scope = report.scope
        if report.search.omits_earlier_runs(task):  # their scores are on another scale
            scope = replace(scope, since=max(scope.since or 0, leaders[0].started_at))
        self.sample = sample_candidates(report.reader.db, scope, within)
        self._leaders = self._leaders_in_range(leaders)
        self._scores = [leader.score or 0 for leader in self._leaders]
        target = self._result.target if self._is_whole else None
        levels = self._scores if target is None else [*self._scores, target]
        self._range = _range_near(levels) if clamp_outliers else (-math.inf, math.inf)

    def against(self, measure: _Against) -> Chart:
        """Chart the scores. Against their order, candidates are joined to their parents."""
        points = self.sample.points
        if measure == "order":
            series = self._dots([point.number for point in points], with_parents=True)
        else:
            moments = [*(point.at for point in points), *(leader.led_from for leader in self._leaders)]
            places = self._dollars_at(moments) if measure == "dollars" else list(map(_local, moments))
            left = min(places[: len(points)] or places)
            corners = [*(max(place, left) for place in places[len(points) :]), max(places)]
            series = [*self._dots(places[: len(points)]), *self._lines(corners)]
        series = [each for each in series if each["points"]]
        return Chart(
            title=_TITLES[measure],
            x=measure,
            y="score",
            series=series,
            caption=self._caption(measure, series),
        )

    def _leaders_in_range(self, leaders: list[Candidate]) -> list[Candidate]:
        """List the leader at the time of the first point, and each one after it up to the last point."""
        moments = [point.at for point in self.sample.points]
        if self._is_whole or not moments:
            return leaders
        earlier = sum(leader.led_from <= min(moments) for leader in leaders)
        later = sum(leader.led_from <= max(moments) for leader in leaders)
        return leaders[max(earlier - 1, 0) : max(later, 1)]

    def _dollars_at(self, moments: Sequence[float]) -> list[float]:
        return list(map(_usd, spend_history.spent_by(self._report.reader.db, self._report.scope, moments)))

    def _dots(self, places: Sequence[float], *, with_parents: bool = False) -> list[Series]:
        low, high = self._range
        by_style = {
            style: Series(label=label, style=style, points=[]) for style, label in _DOT_LABELS.items()
        }
        for candidate, x in zip(self.sample.points, places, strict=True):
            score = candidate.score
            y = 0 if score is None else min(max(score, low), high)
            point = Point(x=x, y=y, id=candidate.id, number=candidate.number, note=_note(candidate))
            if score is not None and y != score:
                point["isFar"] = True
            if with_parents and score is not None:
                point["parents"] = [each for each in (candidate.parent_id, candidate.partner_id) if each]
            by_style[_dot_style(candidate)]["points"].append(point)
        return list(by_style.values())

    def _lines(self, corners: Sequence[float]) -> list[Series]:
        """Return the best score, its interval and the target. `corners` has each leader, then the end."""

        def steps(scores: Sequence[float]) -> list[Point]:
            return [Point(x=x, y=y) for x, y in zip(corners, [*scores, scores[-1]], strict=True)]

        series = [Series(label="Best", style="line", points=steps(self._scores))]
        lows, highs = zip(*map(self._interval, self._leaders), strict=True)
        if lows != highs:
            series.append(Series(label="95% interval", style="band", points=steps(lows)))
            series.append(Series(label="", style="edge", points=steps(highs)))
        if self._result.target is not None and self._is_whole:
            series.append(_level("Target", self._result.target, corners[0], corners[-1]))
        return series

    def _interval(self, leader: Candidate) -> tuple[float, float]:
        """Return the scores at the ends of the interval of a leader's gain. An exact score is both ends."""
        comparison = leader.compared_with.get(self._result.baseline.id)
        if not (comparison and comparison.interval):
            return leader.score or 0, leader.score or 0
        per_gain = abs(comparison.score) if self._result.maximize else -abs(comparison.score)
        low, high = sorted(comparison.score + per_gain * end for end in comparison.interval)
        return low, high

    def _caption(self, measure: _Against, series: Sequence[Series]) -> str:
        sentences = [f"{'Higher' if self._result.maximize else 'Lower'} is better."]
        if measure == "time":
            sentences.append(_describe_zone())
        if measure == "order":
            sentences.append("Candidates are in the order in which they began, and lines lead from parents.")
        if self.sample.is_thinned:
            sentences.append("It has every promotion, and an even sample of the others.")
        if any("isFar" in point for each in series for point in each["points"]):
            sentences.append("A triangle's score is beyond the edge.")
        return " ".join(sentences)


def _range_near(levels: Sequence[float]) -> tuple[float, float]:
    """Return the range of some scores with a margin, since a few very bad ones would flatten the rest."""
    lowest = min(levels)
    highest = max(levels)
    margin = (highest - lowest) / 2 or abs(levels[0]) / 10 or 1
    return lowest - margin, highest + margin


def _dot_style(candidate: CandidatePoint) -> str:
    if candidate.score is None:
        return "unscored"
    if candidate.status in _REFUSED_STATUSES:
        return "refused"
    return "promoted" if candidate.status == CandidateStatus.PROMOTED else "other"


def _level(label: str, y: float, left: float, right: float) -> Series:
    return Series(label=label, style="limit", points=[Point(x=left, y=y), Point(x=right, y=y)])


def _note(candidate: CandidatePoint) -> list[str]:
    outcome = as_words(candidate.status)
    if candidate.score is not None:
        outcome += f", {format_score(candidate.score)}"
    return [outcome, one_line(candidate.idea, _MAX_IDEA_CHARACTERS)]


def _usd(nanos: int) -> float:
    return round(nanos / NANOS_PER_USD, _DOLLAR_PLACES)


def _local(moment: float) -> float:
    return round(moment + time.localtime(moment).tm_gmtoff, 2)


def _describe_zone() -> str:
    return f"Times are in {time.strftime('%Z')}."
