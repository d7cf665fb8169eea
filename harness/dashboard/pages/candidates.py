"""The list of a scope's candidates."""

from collections import Counter
from collections.abc import Sequence

from harness.dashboard.cells import outcome_badge
from harness.dashboard.pages.lists import filter_choices, paged_list
from harness.dashboard.rendering import Content
from harness.dashboard.visit import Visit
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.listings import CANDIDATE_SORTS, CandidateFilter, CostedCandidate, list_candidates
from harness.reports.page import IdCell, Table
from harness.reports.phrases import (
    describe_duration,
    describe_moment,
    exact_dollars,
    plus_unmetered,
    rounded_score,
)
from harness.text import one_line

_MAX_IDEA_CHARACTERS = 200
_SORTS = {"Started": "started", "Score": "score", "Cost": "cost", "Took": "seconds"}


def page(visit: Visit) -> Content:
    report = visit.report
    wanted = CandidateFilter(
        status=visit.choice("outcome", list(CandidateStatus)),
        role=visit.text("role"),
        parent=visit.text("parent"),
        words=visit.words(),
    )
    request = visit.page_request(CANDIDATE_SORTS)
    found = list_candidates(visit.db, report.scope, wanted, request)

    roles = Counter[str]()
    for group in report.search.groups:
        if group.role:
            roles[group.role] += group.count
    outcomes = {str(status): count for status, count in reversed(report.search.statuses.items())}
    filters = {
        "Outcome": filter_choices(visit, "outcome", outcomes),
        "Proposer": filter_choices(visit, "role", roles),
        "Parent": filter_choices(visit, "parent", {}),
    }
    table = candidates_table("", found.rows)
    hint = "Search ids, ideas, reasons and models"
    listed = paged_list(visit, table, found, request, sorts=_SORTS, filters=filters, search_hint=hint)
    return Content(
        title="Candidates",
        template="list.html",
        values={"list": listed},
        scope=report.scope,
        tab="/candidates",
    )


def candidates_table(title: str, listed: Sequence[CostedCandidate]) -> Table:
    costs = exact_dollars([cost or 0 for _, cost, _ in listed])
    rows = [
        [
            IdCell(candidate.id),
            outcome_badge(candidate.status),
            "" if candidate.score is None else rounded_score(candidate.score),
            one_line(candidate.idea or candidate.detail, _MAX_IDEA_CHARACTERS),
            candidate.role or "",
            plus_unmetered(amount, is_unmetered) if cost or is_unmetered else _no_cost(candidate),
            describe_duration(candidate.ended_at - candidate.started_at) if candidate.ended_at else "",
            describe_moment(candidate.started_at),
        ]
        for (candidate, cost, is_unmetered), amount in zip(listed, costs, strict=True)
    ]
    headers = ["Candidate", "Outcome", "Score", "Idea", "Proposer", "Cost", "Took", "Started"]
    return Table(title, headers, rows, numbers=["Score", "Cost", "Took"])


def _no_cost(candidate: Candidate) -> str:
    """Stand in for a cost of nothing so far. That is not shown as zero, since a call may be in flight."""
    return "" if candidate.lane is None else "-"
