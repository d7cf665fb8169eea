"""The first page on a run, a task or a period: the result, what is happening now, and what came last."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.dashboard.addresses import address, show_address
from harness.dashboard.cells import Link, task_link
from harness.dashboard.frame import describe_scope
from harness.dashboard.lanes import activity_blocks
from harness.dashboard.pages.calls import calls_table
from harness.dashboard.pages.candidates import candidates_table
from harness.dashboard.pages.runs import runs_table
from harness.dashboard.rendering import Content
from harness.dashboard.run_state import alerts, describe_rate
from harness.dashboard.visit import Visit
from harness.ledger import accounts, notes, runs
from harness.ledger.listings import CallFilter, CandidateFilter, CostedRun, list_calls, list_candidates
from harness.ledger.paging import PageRequest
from harness.reports.layout.charts import ScoreHistory
from harness.reports.layout.headline import headline
from harness.reports.page import Block, Fact, Facts, Section, Table
from harness.reports.phrases import describe_duration, describe_moment, rounded_score
from harness.reports.views.report import Report
from harness.reports.views.transcript import RoleCall
from harness.spend.money import dollars

_LATEST = PageRequest(size=8)


class Tile(NamedTuple):
    """A main figure, with the report's own words on it."""

    label: str
    figure: str
    lines: list[str]
    share: float | None = None
    """How much of a limit is used."""


class Excerpt(NamedTuple):
    """The first rows of a list, with a link to the rest."""

    table: Table
    rest: Link


def page(visit: Visit) -> Content:
    return overview_of(visit, visit.report)


def overview_of(visit: Visit, report: Report) -> Content:
    title = describe_scope(report.scope)
    query = visit.scope_query(report.scope)
    if not report.runs:
        has_rehearsals = not report.rehearsal and "rehearsal" in runs.count_by(visit.db, "book")
        values = {"has_runs": bool(runs.find(visit.db, None)), "has_rehearsals": has_rehearsals}
        return Content(title=title, template="empty.html", values=values)

    facts = headline(report)
    tiles = list(_tiles(report, facts, query))
    in_tiles = {tile.label for tile in tiles}
    history = ScoreHistory(report) if len(report.search.results) == 1 else None
    run = report.run
    task = report.scope.task or (run.task if run and run.kind == "research" else None)
    return Content(
        title=title,
        template="overview.html",
        scope=report.scope,
        tab="/",
        values={
            "query": query,
            "alerts": list(alerts(report)),
            "tiles": tiles,
            "facts": Facts([_linked(fact, report) for fact in facts if fact.label not in in_tiles]),
            "now": list(_now_blocks(visit, report)),
            "chart": history.against("dollars") if history else None,
            "excerpts": [each for each in _excerpts(visit, report, query) if each.table.rows],
            "stoppable": run if run and run.status == "running" else None,
            "is_stopping": bool(run and visit.reader.status_files(run.id).times_asked_to_stop()),
            "task": task,
            "notes": notes.in_force(visit.db, task) if task else [],
            "max_note_characters": notes.MAX_CHARACTERS,
        },
    )


def _tiles(report: Report, facts: list[Fact], query: dict[str, str]) -> Iterator[Tile]:
    """Make a tile for each main figure, with the headline's facts of the same label below it."""

    def tile(label: str, figure: str, *more: str, share: float | None = None) -> Tile:
        repeated_figure = f"^{re.escape(figure)}[:;] "
        lines = [re.sub(repeated_figure, "", fact.text) for fact in facts if fact.label == label]
        return Tile(label, figure, [line for line in (*lines, *more) if line], share)

    labels = [fact.label for fact in facts]
    if labels.count("Score") == 1 and report.search.results:
        [result] = report.search.results.values()
        yield tile("Score", Link(rounded_score(result.best.score or 0), show_address(result.best.id)))
    cost = report.spend.total.cost
    yield tile(
        "Simulated" if report.rehearsal else "Money",
        Link(dollars(cost), address("/money", **query)),
        describe_rate(report),
        share=cost / report.cap_limit if report.cap_limit else None,
    )
    if count := sum(report.search.statuses.values()):
        yield tile("Candidates", Link(f"{count:,}", address("/candidates", **query)))
    if report.run:
        began = f"began {describe_moment(report.run.started_at)}"
        yield Tile("Time", describe_duration(report.run.seconds_worked), [began])
    else:
        yield tile("Runs", Link(f"{len(report.runs):,}", _runs_address(report)))


def _linked(fact: Fact, report: Report) -> Fact:
    if fact.label != "Task":
        return fact
    return Fact(fact.label, Link(fact.text, task_link(fact.text, report.scope.mode).address))


def _now_blocks(visit: Visit, report: Report) -> Iterator[Block]:
    for run in report.runs:
        if activity := visit.tracker.activity_of(run, visit.reader.run_folder(run.id)):
            blocks = activity_blocks(report, run, activity)
            yield from blocks if report.run else [Section(f"Run {run.id}, which is running", blocks)]


def _excerpts(visit: Visit, report: Report, query: dict[str, str]) -> Iterator[Excerpt]:
    if not report.run:
        latest_runs = [
            CostedRun(run, accounts.read_cap(visit.db, accounts.run_cap_id(run.id)).spent)
            for run in reversed(report.runs[-_LATEST.size :])
        ]
        yield Excerpt(
            runs_table(visit, "The latest runs", latest_runs), Link("Every run", _runs_address(report))
        )
    if report.search.statuses:
        wanted = CandidateFilter(only_finished=True)
        table = candidates_table(
            "The latest outcomes", list_candidates(visit.db, report.scope, wanted, _LATEST).rows
        )
        yield Excerpt(table, Link("Every candidate", address("/candidates", **query)))
    else:
        found = list_calls(visit.db, report.scope, CallFilter(), _LATEST)
        table = calls_table("The latest calls", [RoleCall(requests) for requests in found.rows])
        yield Excerpt(table, Link("Every call", address("/calls", **query)))


def _runs_address(report: Report) -> str:
    return address("/runs", task=report.scope.task, book=report.scope.mode)
