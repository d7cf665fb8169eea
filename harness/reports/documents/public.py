"""The public view, as JSON."""

from harness.ledger.totals import Spend
from harness.reports.documents.report import spend_json
from harness.reports.documents.values import JsonObject
from harness.reports.views.public import PUBLIC_GROUPINGS, PublicRow, PublicView
from harness.spend.money import decimal_string


def public_document(view: PublicView, grouping: str) -> JsonObject:
    """Return what `harness report --public --json` prints."""
    rows = view.spend_by(grouping)
    return {
        "covers": view.covers,
        "rehearsal": view.rehearsal,
        "unmetered_calls": view.unmetered_calls,
        "spent_usd": decimal_string(Spend.total(rows).cost),
        "by": grouping,
        "rows": [public_spend_json(row) for row in rows],
        "daily": [_public_day_json(row) for row in view.rows],
    }


def public_spend_json(row: Spend) -> JsonObject:
    """Return one row of spending, without the figures that the public view does not have."""
    document = spend_json(row)
    del document["failed"]
    del document["mean_seconds"]
    return document


def _public_day_json(row: PublicRow) -> JsonObject:
    names = {grouping: row.as_spend(grouping).key for grouping in PUBLIC_GROUPINGS}
    figures = public_spend_json(row.as_spend("day"))
    del figures["key"]
    return {**names, **figures}
