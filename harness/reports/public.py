"""The public view. It is drawn from `PublicView` alone, so what that has no field for cannot appear."""

from datetime import UTC, date, datetime
from itertools import accumulate
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from harness.ledger import totals
from harness.ledger.reader import LedgerReader
from harness.ledger.scope import Scope
from harness.ledger.totals import Spend
from harness.ledger.unmetered import tallies
from harness.reports.charts import spend_chart
from harness.reports.documents import spend_row
from harness.reports.page import Block, Charts, Facts, Note, Section
from harness.reports.phrases import REHEARSAL, describe_spend
from harness.reports.tables import spend_table
from harness.spend.money import decimal_string

GROUPINGS = ("provider", "model", "role", "day")


class _Allowed(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class PublicRow(_Allowed):
    day: date
    provider: str
    model: str
    role: str
    calls: int
    billed: int
    computed: int
    assumed: int
    held: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int

    def as_spend(self, by: str) -> Spend:
        return Spend(str(getattr(self, by)), **self.model_dump(exclude={*GROUPINGS}))


class PublicView(_Allowed):
    covers: Literal["one run", "one task", "a period", "all runs"]
    rehearsal: bool
    unmetered_calls: int
    rows: list[PublicRow]

    def spend_by(self, by: str) -> list[Spend]:
        groups: dict[str, list[Spend]] = {}
        for spend in (row.as_spend(by) for row in self.rows):
            groups.setdefault(spend.key, []).append(spend)
        return sorted((Spend.total(rows, key) for key, rows in groups.items()), key=lambda row: -row.cost)


def public_view(reader: LedgerReader, scope: Scope) -> PublicView:
    figures = PublicRow.model_fields.keys() - GROUPINGS
    rows = [
        PublicRow.model_validate(
            dict(zip(("day", *GROUPINGS[:3]), key, strict=True))
            | {name: getattr(spend, name) for name in figures}
        )
        for key, spend in totals.spend_in_detail(reader.db, scope).items()
    ]
    unmetered = sum(tally.calls for tally in tallies(reader.db, scope))
    return PublicView(
        covers="one run"
        if scope.run
        else "one task"
        if scope.task
        else "all runs"
        if scope.since is None
        else "a period",
        rehearsal=scope.book == "rehearsal",
        unmetered_calls=unmetered,
        rows=rows,
    )


def public_figures(spend: Spend) -> dict[str, Any]:
    return {k: v for k, v in spend_row(spend).items() if k not in ("failed", "mean_seconds")}


def public_document(view: PublicView, by: str) -> dict[str, Any]:
    spend = view.spend_by(by)
    return {
        "covers": view.covers,
        "rehearsal": view.rehearsal,
        "unmetered_calls": view.unmetered_calls,
        "spent_usd": decimal_string(Spend.total(spend).cost),
        "by": by,
        "rows": [public_figures(row) for row in spend],
        "daily": [
            {name: str(getattr(row, name)) for name in GROUPINGS}
            | {k: v for k, v in public_figures(row.as_spend(by)).items() if k != "key"}
            for row in view.rows
        ],
    }


def public_page(view: PublicView) -> Section:
    days = sorted(view.spend_by("day"), key=lambda row: row.key)
    left_out = f"; that leaves out {view.unmetered_calls:,} unmetered calls" * bool(view.unmetered_calls)
    blocks: list[Block] = [Note(REHEARSAL, warns=True)] if view.rehearsal else []
    blocks.append(Facts([("Money", describe_spend(days, []) + left_out)]))
    if days:
        starts = [datetime.fromisoformat(row.key).replace(tzinfo=UTC).timestamp() for row in days]
        series = [(starts[0], 0), *zip(starts, accumulate(row.cost for row in days), strict=True)]
        blocks.append(Charts([spend_chart([*series, (starts[-1] + 86_399, series[-1][1])], None)]))
        blocks += [spend_table(by, view.spend_by(by), health=False) for by in GROUPINGS]
    return Section(f"Spend and tokens, over {view.covers}", blocks)
