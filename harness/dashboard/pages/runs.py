"""All that a ledger holds: its tasks, its schedules, and its runs of every kind."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

from harness.dashboard.addresses import address
from harness.dashboard.cells import Badge, Link, task_link
from harness.dashboard.pages.lists import filter_choices, paged_list
from harness.dashboard.rendering import Content
from harness.dashboard.run_state import run_state
from harness.dashboard.visit import Visit
from harness.ledger import accounts, campaign, candidates, runs, schedules, unmetered
from harness.ledger.listings import RUN_SORTS, CostedRun, RunFilter, list_runs
from harness.ledger.runs import RunRow
from harness.ledger.schedules import Schedule
from harness.reports.page import Block, RunIdCell, Table
from harness.reports.phrases import (
    describe_duration,
    describe_gain,
    describe_moment,
    exact_dollars,
    plus_unmetered,
)
from harness.reports.views.result import compared_baseline
from harness.spend.money import dollars
from harness.text import as_words, one_line

_MAX_TICKS = 20
_MAX_SUBJECT_CHARACTERS = 80


def page(visit: Visit) -> Content:
    wanted = RunFilter(
        kind=visit.choice("kind", get_args(runs.Kind)),
        book=visit.choice("book", get_args(accounts.RunMode)),
        task=visit.task(),
        schedule=visit.number("schedule"),
        words=visit.words(),
    )
    request = visit.page_request(RUN_SORTS)
    found = list_runs(visit.db, wanted, request)
    filters = {
        "Kind": filter_choices(visit, "kind", runs.count_by(visit.db, "kind")),
        "Money": filter_choices(visit, "book", runs.count_by(visit.db, "book")),
        "Task": filter_choices(visit, "task", {}),
        "Schedule": filter_choices(visit, "schedule", {}),
    }
    table = runs_table(visit, "", found.rows)
    sorts = {"Started": "started", "Spent": "cost"}
    hint = "Search ids, tasks, states and reasons"
    listed = paged_list(visit, table, found, request, sorts=sorts, filters=filters, search_hint=hint)

    blocks: list[Block] = [_tasks_table(visit), _schedules_table(visit)]
    if wanted.schedule is not None:
        blocks.append(_ticks_table(visit, wanted.schedule))
    return Content(title="Runs", template="list.html", values={"list": listed, "blocks": blocks})


def runs_table(visit: Visit, title: str, listed: Sequence[CostedRun]) -> Table:
    amounts = exact_dollars([cost for _, cost in listed])
    rows = [
        [
            RunIdCell(run.id),
            run_state(visit.reader, run),
            Badge("rehearsal", "warning") if run.book == "rehearsal" else run.kind,
            task_link(run.task, run.book)
            if run.kind == "research"
            else one_line(run.task, _MAX_SUBJECT_CHARACTERS),
            _describe_result(visit, candidates.leaders(visit.db, run.id)),
            _describe_spent(visit, [run], cost, amount),
            describe_duration(visit.reader.with_true_status(run).seconds_worked),
            describe_moment(run.started_at),
        ]
        for (run, cost), amount in zip(listed, amounts, strict=True)
    ]
    headers = ["Run", "State", "Kind", "Of", "Score", "Spent", "Took", "Started"]
    return Table(title, headers, rows, numbers=["Spent", "Took"])


def _describe_spent(visit: Visit, spenders: Sequence[RunRow], cost: int, amount: str) -> str:
    """Describe what some runs of one book have spent. `amount` is the cost as its column writes it."""
    if spenders[0].book == "rehearsal":
        return f"{dollars(cost)} simulated"
    return plus_unmetered(amount, any(unmetered.any_in_run(visit.db, run.id) for run in spenders))


def _describe_result(visit: Visit, leaders: Sequence[candidates.Candidate]) -> str:
    if not leaders:
        return ""
    best = leaders[-1]
    return describe_gain(
        best.score_of(compared_baseline(visit.db, leaders)), best.score, best.statistics.error
    )


def _tasks_table(visit: Visit) -> Table:
    """Tabulate the campaigns, the latest first. A task's rehearsals are a campaign of their own."""
    campaigns = defaultdict[tuple[str, str], list[RunRow]](list)
    for run in runs.searches(visit.db):
        campaigns[run.task, run.book].append(run)
    rows = []
    for (task, book), latest_first in campaigns.items():
        spent = sum(accounts.read_cap(visit.db, accounts.run_cap_id(run.id)).spent for run in latest_first)
        rows.append(
            [
                task_link(task, book),
                Link(f"{len(latest_first):,}", address("/runs", task=task, book=book)),
                _describe_result(visit, campaign.succession(visit.db, latest_first[::-1])),
                _describe_spent(visit, latest_first, spent, dollars(spent)),
                run_state(visit.reader, latest_first[0]),
                task,
            ]
        )
    return Table("Tasks", ["Task", "Runs", "Score", "Spent", "Latest run", "Folder"], rows, ["Runs", "Spent"])


def _schedules_table(visit: Visit) -> Table:
    rows = [_schedule_row(visit, schedule) for schedule in schedules.current(visit.db)]
    return Table("Schedules", ["Schedule", "Task", "Every", "Spent", "Last tick", "State"], rows, ["Spent"])


def _schedule_row(visit: Visit, schedule: Schedule) -> list[str]:
    settings = schedule.reported_settings
    cap = accounts.read_cap(visit.db, schedules.cap_id(schedule.id))
    tick = schedules.last_tick(visit.db, schedule.id)
    spent = f"{dollars(cap.spent)} of {dollars(cap.limit)}{' simulated' if settings.rehearse else ''}"
    return [
        Link(f"Schedule {schedule.id}", address("/runs", schedule=schedule.id)),
        task_link(schedule.task) if tick else schedule.task,
        describe_duration(settings.every_seconds),
        plus_unmetered(spent, schedules.count_unmetered(visit.db, schedule.id) > 0),
        describe_moment(tick.started_at) if tick else "none yet",
        f"halted: {schedule.halt_reason}"
        if schedule.halted
        else f"by {schedule.timer or 'no installed timer'}",
    ]


def _ticks_table(visit: Visit, schedule_id: int) -> Table:
    ticks = schedules.latest_ticks(visit.db, schedule_id, _MAX_TICKS)
    amounts = exact_dollars([tick.spent_nanos for tick in ticks])
    rows = []
    next_start = math.inf
    for tick, amount in zip(ticks, amounts, strict=True):
        unmetered_calls = schedules.count_unmetered(visit.db, schedule_id, tick.started_at, next_start)
        next_start = tick.started_at
        rows.append(
            [
                describe_moment(tick.started_at),
                as_words(tick.outcome or "not ended"),
                f"{tick.finished:,}",
                plus_unmetered(amount, unmetered_calls > 0) if tick.outcome else "",
                one_line(tick.detail or ""),
            ]
        )
    headers = ["Started", "Outcome", "Candidates", "Spent", "Detail"]
    return Table(f"The latest ticks of schedule {schedule_id}", headers, rows, ["Candidates", "Spent"])
