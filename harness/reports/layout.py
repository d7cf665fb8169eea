"""A report as a page: what it shows, and in what order."""

from collections.abc import Iterator
from typing import Literal, get_args

from harness.errors import NotSetUpError
from harness.ledger.totals import Grouping
from harness.reports.charts import charts_of
from harness.reports.headline import headline
from harness.reports.page import Block, Id, Note, RunId, Section, Table
from harness.reports.phrases import (
    LOSSES,
    REHEARSAL,
    describe_contribution,
    describe_moment,
    describe_request,
)
from harness.reports.report import Report
from harness.reports.tables import dossier_blocks, exact_dollars, percent, spend_table, unmetered_blocks
from harness.spend.money import dollars
from harness.text import format_score, one_line

Depth = Literal["closing", "screen", "document", "illustrated"]
_PROMOTIONS_ON_A_SCREEN = 10
_SHOWN_RUNS = 50


def lay_out(report: Report, depth: Depth) -> Section:
    blocks: list[Block] = [Note(REHEARSAL, warns=True)] if report.rehearsal else []
    if report.runs:
        blocks += [
            headline(report),
            *(
                Note(describe_request(r), warns=True)
                for r in (report.summary.requests if report.summary else ())
            ),
        ]
        blocks += [charts_of(report)] if depth == "illustrated" else []
        blocks += [
            *_money(report, depth),
            *_faults(report),
            *_search(report, depth),
            *_promotions(report, depth),
        ]
    else:
        nothing = "No real runs here yet. harness run starts one."
        blocks.append(Note(nothing if report.scope.since is None else "No real runs in this period."))
    if report.rehearsed:
        blocks += [Note(REHEARSAL, warns=True), spend_table(report.by, report.rehearsed, "Simulated spend")]
    if report.summary:
        blocks.append(Note(f"Log and report: {report.reader.run_folder(report.summary.run.id)}"))
    elif depth != "screen":
        blocks.append(_runs(report))
    return Section(_title(report), blocks)


def _title(report: Report) -> str:
    if report.summary:
        return f"Run {report.summary.run.id}: {report.summary.run.status.replace('_', ' ')}"
    since = "" if report.scope.since is None else f" since {describe_moment(report.scope.since)}"
    return ("The task's runs" if report.scope.task else "All runs") + since


def _money(report: Report, depth: Depth) -> Iterator[Block]:
    if report.spend:
        title = "Simulated spend" if report.rehearsal else "Spend"
        yield spend_table(report.by, report.spend, title)
        if depth == "illustrated":
            others = [by for by in get_args(Grouping) if by != report.by]
            yield Section(
                f"Spend by {', '.join(others)}",
                [spend_table(by, report.spend_by(by), title) for by in others],
                folded=True,
            )
    yield from unmetered_blocks(report.unmetered)


def _faults(report: Report) -> Iterator[Block]:
    costs = exact_dollars([row.cost for row in report.losses])
    rows = [
        [LOSSES[r.key], cost, percent(r.cost, report.total.cost), f"{r.calls:,}"]
        for r, cost in zip(report.losses, costs, strict=True)
    ]
    yield Table("Money lost", ["Lost to", "Cost", "Share", "Calls"], rows, ["Cost", "Share", "Calls"])
    rows = [
        [f.role, f"{f.from_link} -> {f.to_link}", f"{f.count:,}", _cause(f.kind, f.latest)]
        for f in report.fallbacks
    ]
    yield Table("Fallbacks", ["Role", "Links", "Times", "Latest cause"], rows, ["Times"])
    rows = [
        [f.role, f.link, f"{f.count:,}", _cause(f.kind, f.latest)]
        for f in report.failures
        if f.kind != NotSetUpError.kind
    ]
    yield Table("Faults and skips", ["Role", "Link", "Times", "Latest"], rows, ["Times"])


def _cause(kind: str, detail: str) -> str:
    return one_line(f"{kind.replace('_', ' ')}: {detail}")


def _search(report: Report, depth: Depth) -> Iterator[Block]:
    if not report.fates:
        return
    stages = [stage.capitalize() for stage in report.funnel]
    yield Table("Funnel", stages, [[f"{count:,}" for count in report.funnel.values()]], stages)
    numbers = ["Cost", "Proposed", "Promoted", "Per promotion"]
    rows = [
        [
            y.link,
            "unmetered" if y.cost is None else dollars(y.cost),
            f"{y.proposed:,}",
            f"{y.promoted:,}",
            "-" if y.per_promotion is None else dollars(y.per_promotion),
        ]
        for y in report.yields
    ]
    yield Table("Models, as proposers", ["Model", *numbers], rows if depth != "closing" else [], numbers)
    roles = sorted(report.contributions, key=report.cost_of, reverse=True)
    rows = [
        [role, dollars(report.cost_of(role)), describe_contribution(report.contributions[role])]
        for role in roles
    ]
    yield Table("Roles", ["Role", "Cost", "Contribution"], rows, ["Cost"])


def _promotions(report: Report, depth: Depth) -> Iterator[Block]:
    on_a_screen = depth in ("closing", "screen")
    dossiers = [] if depth == "closing" else report.dossiers(1) if on_a_screen else report.dossiers()
    listed = report.promotions[-(_PROMOTIONS_ON_A_SCREEN if on_a_screen else len(dossiers)) :]
    rows = [[Id(c.id), format_score(c.score or 0), one_line(c.idea, 200)] for c in listed]
    title = "Promotions" + f", the last {len(listed)} of {len(report.promotions):,}" * (
        len(listed) < len(report.promotions)
    )
    yield Table(title, ["Candidate", "Score", "Idea"], rows, ["Score"])
    for dossier in reversed(dossiers):
        title = f"{dossier.candidate.id}: promoted with {format_score(dossier.candidate.score or 0)}"
        yield Section(title, dossier_blocks(dossier), folded=dossier is not dossiers[-1])
    if on_a_screen and len(report.promotions) > len(dossiers):
        yield Note("harness show ID, or harness report --format html, has the evidence for each promotion.")


def _runs(report: Report) -> Table:
    rows = [
        [RunId(run.id), describe_moment(run.started_at), run.task, run.status.replace("_", " ")]
        for run in report.runs[: -_SHOWN_RUNS - 1 : -1]
    ]
    return Table("The latest runs", ["Run", "Started", "Task", "Status"], rows)
