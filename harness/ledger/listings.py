"""The lists that the dashboard sorts, filters and pages through: candidates, calls and runs."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.ledger import calls, candidates, runs, unmetered
from harness.ledger.calls import CallRow
from harness.ledger.candidates import Candidate
from harness.ledger.paging import ListQuery, Page, PageRequest, read_page
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope

CANDIDATE_SORTS = {
    "started": None,
    "score": "score",
    "cost": "cost_nanos",
    "seconds": "ended_at - started_at",
}
CALL_SORTS = {"started": None, "cost": "cost_nanos", "seconds": "seconds"}
_RUN_COST = "(SELECT spent_nanos FROM caps WHERE caps.id = 'run:' || runs.id)"
RUN_SORTS = {"started": None, "cost": _RUN_COST}


@dataclass(frozen=True, kw_only=True)
class CandidateFilter:
    """Which candidates to list. An empty field allows any."""

    status: str = ""
    role: str = ""
    parent: str = ""
    only_finished: bool = False
    words: str = ""


@dataclass(frozen=True, kw_only=True)
class CallFilter:
    """Which calls to list. An empty field allows any."""

    role: str = ""
    only_with_faults: bool = False
    words: str = ""


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """Which runs to list. An empty field allows any."""

    kind: str = ""
    book: str = ""
    task: str = ""
    schedule: int | None = None
    words: str = ""


class CostedCandidate(NamedTuple):
    """A candidate, with the metered cost of its calls. A baseline has no calls, and so None."""

    candidate: Candidate
    cost: int | None
    has_unmetered_calls: bool


class CostedRun(NamedTuple):
    """A run, with what it has spent."""

    run: RunRow
    cost: int


def list_candidates(
    db: sqlite3.Connection, scope: Scope, wanted: CandidateFilter, request: PageRequest
) -> Page[CostedCandidate]:
    # Whichever table has the index for the order goes first.
    if request.sort == "cost":
        table, joins = "candidate_costs", "CROSS JOIN candidates USING (id, run_id)"
    else:
        table, joins = "candidates", "LEFT JOIN candidate_costs USING (id, run_id)"
    searched = _containing(wanted.words, ["id", "idea", "detail", "author"])
    query = ListQuery(
        table=table,
        joins=joins,
        columns="candidates.*, cost_nanos",
        runs=scope.run_condition,
        conditions=[
            *_in_period(scope),
            *_equal(status=wanted.status, role=wanted.role, parent_id=wanted.parent),
            *searched.conditions,
            "status NOT IN ('baseline', 'unfinished')" if wanted.only_finished else "TRUE",
        ],
        parameters={**scope.parameters, **vars(wanted), "parent_id": wanted.parent, **searched.parameters},
        sort_value=CANDIDATE_SORTS[request.sort],
    )
    page = read_page(db, query, request)
    with_unmetered = {
        candidates.candidate_id_of(run_id, step)
        for run_id in {row["run_id"] for row in page.rows}
        for step in unmetered.steps_of_run(db, run_id)
    }
    rows = []
    for row in page.rows:
        cost = row.pop("cost_nanos")
        rows.append(CostedCandidate(candidates.from_row(row), cost, row["id"] in with_unmetered))
    return Page(rows, page.previous, page.next)


def list_calls(
    db: sqlite3.Connection, scope: Scope, wanted: CallFilter, request: PageRequest
) -> Page[list[CallRow]]:
    """List calls, each as its requests."""
    searched = _containing(wanted.words, ["step", "role", "links", "fault"])
    conditions = [*_in_period(scope), *_equal(role=wanted.role), *searched.conditions]
    if wanted.only_with_faults:
        conditions.append("fault IS NOT NULL")
    query = ListQuery(
        table="call_totals",
        columns="run_id, step",
        runs=scope.run_condition,
        conditions=conditions,
        parameters={**scope.parameters, **vars(wanted), **searched.parameters},
        sort_value=CALL_SORTS[request.sort],
    )
    page = read_page(db, query, request)
    keys = [(row["run_id"], row["step"]) for row in page.rows]
    requests = defaultdict[tuple[str, str], list[CallRow]](list)
    for run_id in {run_id for run_id, _ in keys}:
        for each in calls.list_steps(db, run_id, [step for own_run, step in keys if own_run == run_id]):
            requests[run_id, each.step].append(each)
    return Page([requests[key] for key in keys], page.previous, page.next)


def list_runs(db: sqlite3.Connection, wanted: RunFilter, request: PageRequest) -> Page[CostedRun]:
    searched = _containing(wanted.words, ["id", "task", "replace(status, '_', ' ')", "stop_reason"])
    equal = _equal(kind=wanted.kind, book=wanted.book, task=wanted.task, schedule_id=wanted.schedule)
    query = ListQuery(
        table="runs",
        columns=f"runs.*, {_RUN_COST} AS cost",
        conditions=[*equal, *searched.conditions],
        parameters={**vars(wanted), "schedule_id": wanted.schedule, **searched.parameters},
        sort_value=RUN_SORTS[request.sort],
    )
    page = read_page(db, query, request)
    rows = [CostedRun(cost=row.pop("cost"), run=runs.RunRow.from_row(row)) for row in page.rows]
    return Page(rows, page.previous, page.next)


def _in_period(scope: Scope) -> list[str]:
    # The plus keeps SQLite to the index that has the list's order.
    return [] if scope.since is None else ["+started_at >= :since"]


def _equal(**values: object) -> list[str]:
    """Return a condition for each column whose value is given. The parameter has the column's name."""
    return [f"{column} = :{column}" for column, value in values.items() if value not in ("", None)]


class _Search(NamedTuple):
    conditions: list[str]
    parameters: dict[str, str]


def _containing(words: str, columns: Sequence[str]) -> _Search:
    """Return the conditions that each word occurs in one of the columns, in either case."""
    search = _Search([], {})
    for index, word in enumerate(words.split()):
        escaped = word.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
        search.parameters[f"word{index}"] = f"%{escaped}%"
        matches = (f"{column} LIKE :word{index} ESCAPE '\\'" for column in columns)
        search.conditions.append(f"({' OR '.join(matches)})")
    return search
