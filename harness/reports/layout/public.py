"""The public view's page."""

from collections.abc import Sequence
from datetime import UTC, datetime

from harness.ledger.spend_history import SpendPoint
from harness.ledger.totals import Spend
from harness.reports.layout.charts import spend_chart
from harness.reports.layout.spend import rehearsal_warning, spend_table
from harness.reports.page import Block, ChartsBlock, Fact, Facts, Section
from harness.reports.phrases import describe_spend
from harness.reports.views.public import PUBLIC_GROUPINGS, PublicView

_LAST_SECOND_OF_DAY = 86_399


def public_page(view: PublicView) -> Section:
    """Lay out the total, a chart by day, and a table for each public grouping."""
    days = sorted(view.spend_by("day"), key=lambda day: day.key)
    money = describe_spend(Spend.total(days), unmetered_calls=view.unmetered_calls)

    blocks: list[Block] = []
    if view.rehearsal:
        blocks.append(rehearsal_warning())
    blocks.append(Facts([Fact("Money", money)]))
    if days:
        blocks.append(ChartsBlock([spend_chart(_running_total(days), cap=None, in_utc=True)]))
        for grouping in PUBLIC_GROUPINGS:
            blocks.append(spend_table(grouping, view.spend_by(grouping), show_health=False))
    return Section(f"Spend and tokens, over {view.covers}", blocks)


def _running_total(days: Sequence[Spend]) -> list[SpendPoint]:
    """Return the running total of spending by whole days, from the first day's start to the last's end."""
    points = []
    spent = 0
    for day in days:
        spent += day.cost
        midnight = datetime.fromisoformat(day.key).replace(tzinfo=UTC).timestamp()
        points.append(SpendPoint(midnight, spent))
    return [SpendPoint(points[0].at, 0), *points, SpendPoint(points[-1].at + _LAST_SECOND_OF_DAY, spent)]
