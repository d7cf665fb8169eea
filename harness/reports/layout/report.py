"""A report's page: which blocks it has, and in what order."""

from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from harness.ledger.runs import RunRow
from harness.ledger.totals import Grouping
from harness.reports.layout.charts import report_charts
from harness.reports.layout.failures import failures_table, fallbacks_table, losses_table, waits_table
from harness.reports.layout.headline import headline
from harness.reports.layout.search import (
    engineers_table,
    funnel_table,
    promotion_sections,
    promotions_table,
    proposers_table,
    roles_table,
)
from harness.reports.layout.spend import rehearsal_warning, spend_table, unmetered_blocks
from harness.reports.layout.steering import steering_table
from harness.reports.page import Block, Facts, NoteBlock, RunIdCell, Section, Table
from harness.reports.phrases import describe_approval, describe_moment, describe_wait
from harness.reports.views.engineers import engineer_names
from harness.reports.views.report import Report
from harness.text import as_words

PageFormat = Literal["table", "md", "html"]
"""A terminal's page has the least on it, and HTML's has the most."""

_MAX_PROMOTIONS_ON_SCREEN = 10
_MAX_RUNS_ON_SCREEN = 20
_MAX_RUNS_LISTED = 50


def report_page(report: Report, page_format: PageFormat) -> Section:
    """Lay a report out as a page."""
    blocks: list[Block] = []
    if report.rehearsal:
        blocks.append(rehearsal_warning())
    if report.runs:
        blocks.extend(_body(report, page_format))
    elif report.scope.since is None:
        blocks.append(NoteBlock("No real runs here yet. harness run starts one."))
    else:
        blocks.append(NoteBlock("No real runs in this period."))
    blocks.extend(_footer(report, page_format))
    return Section(_title(report), blocks)


def _title(report: Report) -> str:
    if report.run:
        return f"Run {report.run.id}: {as_words(report.run.status)}"
    title = "The task's runs" if report.scope.task else "All runs"
    if report.scope.since is not None:
        title += f" since {describe_moment(report.scope.since)}"
    return title


def _body(report: Report, page_format: PageFormat) -> Iterator[Block]:
    yield Facts(headline(report))
    for request in report.pending_approvals:
        yield NoteBlock(describe_approval(request), is_warning=True)
    for wait in report.current_waits:
        news = describe_wait(wait.role, since=wait.started_at, until=wait.gives_up_at, cause=wait.cause)
        yield NoteBlock(f"Waiting: {news}", is_warning=True)
    if page_format == "html":
        yield report_charts(report)

    yield steering_table(report.steering_notes)
    yield from _spend_blocks(report, page_format)
    yield losses_table(report.spend)
    yield waits_table(report.waits)
    yield fallbacks_table(report.fallbacks)
    yield failures_table(report.failures)

    if report.search.statuses:
        yield funnel_table(report.search.funnel)
        if len(engineer_names(report.runs)) > 1:
            yield engineers_table(report.engineers)
        yield proposers_table(report.proposers)
        yield roles_table(report.contributions)
    yield from _promotion_blocks(report, page_format)


def _spend_blocks(report: Report, page_format: PageFormat) -> Iterator[Block]:
    if report.spend_rows:
        yield spend_table(report.grouping, report.spend_rows, simulated=report.rehearsal)
        if page_format == "html":
            others = [grouping for grouping in get_args(Grouping) if grouping != report.grouping]
            tables = [
                spend_table(other, report.spend.by(other), simulated=report.rehearsal) for other in others
            ]
            yield Section(f"Spend by {', '.join(others)}", tables, folded=True)
    yield from unmetered_blocks(report.spend.unmetered)


def _promotion_blocks(report: Report, page_format: PageFormat) -> Iterator[Block]:
    promotions = report.search.promotions
    if page_format != "table":
        details = report.promotion_details()
        yield promotions_table(promotions, limit=len(details))
        yield from promotion_sections(details)
        return

    details = report.promotion_details(limit=1)
    yield promotions_table(promotions, limit=_MAX_PROMOTIONS_ON_SCREEN)
    yield from promotion_sections(details)
    if len(promotions) > len(details):
        yield NoteBlock(
            "harness show ID, or harness report --format html, has the evidence for each promotion."
        )


def _footer(report: Report, page_format: PageFormat) -> Iterator[Block]:
    if report.rehearsal_spend_rows:
        yield rehearsal_warning()
        yield spend_table(report.grouping, report.rehearsal_spend_rows, simulated=True)
    if report.run:
        yield NoteBlock(f"Log and report: {report.reader.run_folder(report.run.id)}")
    else:
        limit = _MAX_RUNS_ON_SCREEN if page_format == "table" else _MAX_RUNS_LISTED
        yield _runs_table(report.latest_runs(limit))


def _runs_table(runs: Sequence[RunRow]) -> Table:
    rows = []
    for run in runs:
        status = as_words(run.status) + (", a rehearsal" if run.book == "rehearsal" else "")
        rows.append([RunIdCell(run.id), describe_moment(run.started_at), run.task, status])
    return Table("The latest runs", ["Run", "Started", "Task", "Status"], rows)
