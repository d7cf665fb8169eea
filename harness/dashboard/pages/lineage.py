"""A candidate's line of descent, with what else was tried from each ancestor."""

from typing import NamedTuple

from harness.dashboard.addresses import address, show_address
from harness.dashboard.cells import Badge, Tone, outcome_badge, tone_of
from harness.dashboard.visit import Visit
from harness.ledger import lineage
from harness.ledger.candidates import Candidate
from harness.ledger.runs import RunRow
from harness.reports.page import IdCell
from harness.reports.phrases import rounded_score
from harness.text import as_words, one_line

_MAX_CHILDREN = 12
_MAX_IDEA_CHARACTERS = 160


class Child(NamedTuple):
    """A small link to a candidate."""

    label: str
    address: str
    tone: Tone
    summary: str


class Generation(NamedTuple):
    """One candidate in a line of descent, with its latest other children."""

    id: IdCell
    outcome: Badge
    score: str
    idea: str
    partner: IdCell | None
    children: list[Child]
    all_children: str | None
    """The address of the list of its children, if some are left out here."""


class Lineage(NamedTuple):
    """A line of descent, the oldest first."""

    generations: list[Generation]
    earlier: IdCell | None
    """The parent of the first, if the line goes further back."""


def read_lineage(visit: Visit, candidate: Candidate, run: RunRow, *, depth: int) -> Lineage:
    line = [*lineage.ancestors(visit.db, candidate, depth), candidate]
    line_ids = {each.id for each in line}
    generations = []
    for each in line:
        children = lineage.latest_children(visit.db, each.id, _MAX_CHILDREN + 1)
        listing = address("/candidates", task=run.task, book=run.book, parent=each.id)
        generations.append(
            Generation(
                id=IdCell(each.id),
                outcome=outcome_badge(each.status),
                score=_describe_score(each),
                idea=one_line(each.idea, _MAX_IDEA_CHARACTERS),
                partner=IdCell(each.partner_id) if each.partner_id else None,
                children=[
                    _child(child, each) for child in children[-_MAX_CHILDREN:] if child.id not in line_ids
                ],
                all_children=listing if len(children) > _MAX_CHILDREN else None,
            )
        )
    return Lineage(generations, IdCell(line[0].parent_id) if line[0].parent_id else None)


def _child(child: Candidate, parent: Candidate) -> Child:
    summary = " ".join(filter(None, (as_words(child.status), _describe_score(child))))
    label = child.id.removeprefix(f"{parent.run_id}-")
    return Child(label, show_address(child.id), tone_of(child.status), summary)


def _describe_score(candidate: Candidate) -> str:
    return "" if candidate.score is None else rounded_score(candidate.score)
