"""What surrounds every private page: where the reader is, the tabs, and the approvals that wait."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.dashboard.addresses import address
from harness.dashboard.cells import Badge, Link, task_link
from harness.dashboard.rendering import Content
from harness.dashboard.run_state import run_state
from harness.dashboard.visit import Visit
from harness.ledger import approvals, runs
from harness.ledger.approvals import Approval
from harness.ledger.scope import Scope
from harness.reports.page import IdCell
from harness.reports.phrases import REHEARSAL, describe_moment
from harness.spend.money import dollars

_TABS = {
    "/": "Overview",
    "/progress": "Progress",
    "/candidates": "Candidates",
    "/calls": "Calls",
    "/money": "Money",
}
_RESEARCH_TABS = ("/progress", "/candidates")


class Choice(NamedTuple):
    """One of a row of links, such as a tab or a filter."""

    label: str
    address: str
    is_current: bool
    matches: int | None = None
    """How many rows a filter's choice has."""


class PendingApproval(NamedTuple):
    """A request for approval, with its figures in words."""

    request: Approval
    candidate: IdCell
    price: str
    expires: str


@dataclass(frozen=True, kw_only=True)
class Frame:
    """The parts of a page that are not its own."""

    trail: Sequence[Link] = ()
    """From the task to the run."""
    state: Badge | None = None
    tabs: Sequence[Choice] = ()
    warning: str = ""
    approvals: Sequence[PendingApproval] = ()


def read_frame(visit: Visit, content: Content | None) -> Frame:
    pending = [
        PendingApproval(
            each, IdCell(each.candidate_id), dollars(each.price_nanos), describe_moment(each.expires_at)
        )
        for each in approvals.pending(visit.db)
    ]
    if not (content and content.scope):
        return Frame(approvals=pending)

    scope = content.scope
    query = visit.scope_query(scope)
    run = runs.find(visit.db, scope.run_id) if scope.run_id else None
    is_research = run is None or run.kind == "research"
    trail = [Link(describe_scope(scope), address("/", **query))]
    if run and is_research:
        trail.insert(0, task_link(run.task, run.book))
    return Frame(
        trail=trail,
        state=run_state(visit.reader, run) if run else None,
        tabs=[
            Choice(label, address(path, **query), is_current=path == content.tab)
            for path, label in _TABS.items()
            if is_research or path not in _RESEARCH_TABS
        ],
        warning=REHEARSAL if scope.mode == "rehearsal" else "",
        approvals=pending,
    )


def describe_scope(scope: Scope) -> str:
    if scope.run_id:
        return f"Run {scope.run_id}"
    text = "All rehearsals" if scope.mode == "rehearsal" else "All runs"
    if scope.task:
        text += f" of {task_link(scope.task)}"
    return text if scope.since is None else f"{text} since {describe_moment(scope.since)}"
