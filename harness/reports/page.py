"""The blocks that a page is made of. They say what a report shows, and each format decides how to draw it.

Each block's `kind` is the name by which the HTML template knows it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, NotRequired, TypedDict

from harness.reports.views.candidate import EvidenceItem, RoleVerdict


class IdCell(str):
    """A table cell that holds the id of a candidate or a call. The dashboard links it to that one's page."""


class RunIdCell(IdCell):
    """A table cell that holds a run's id. The dashboard links it to the run's report."""


class RequestIdCell(IdCell):
    """A table cell that holds a request's id. The dashboard links it to the raw request and reply."""


class Fact(NamedTuple):
    """One row of a list of facts."""

    label: str
    text: str


@dataclass(frozen=True)
class Facts:
    """A list of short facts, each a label and its text."""

    kind: ClassVar[str] = "facts"
    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    """A table of text. One with no rows is not drawn."""

    kind: ClassVar[str] = "table"
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[str] = ()
    """The headers of the columns that hold figures. Those are aligned right, and never wrapped."""
    total: Sequence[str] = ()
    """A last row that sums the others."""


@dataclass(frozen=True)
class NoteBlock:
    """A paragraph."""

    kind: ClassVar[str] = "note"
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Listing:
    """Text whose lines are kept as they are, such as a prompt or a diff. An empty one is not drawn."""

    kind: ClassVar[str] = "listing"
    title: str
    text: str
    is_diff: bool = False


@dataclass(frozen=True)
class VerdictsBlock:
    """The roles' verdicts on a candidate, side by side."""

    kind: ClassVar[str] = "verdicts"
    verdicts: Sequence[RoleVerdict]

    def as_table(self) -> Table:
        """Set the verdicts out as a table, for a format that has no better way to put them side by side."""
        rows = [
            ["DECISION", *(verdict.decision for verdict in self.verdicts)],
            ["WHY", *(verdict.why for verdict in self.verdicts)],
            ["EVIDENCE", *(_describe_evidence(verdict) for verdict in self.verdicts)],
        ]
        headers = ["", *(f"{verdict.role}\n{verdict.link}" for verdict in self.verdicts)]
        return Table("", headers, rows)


class Point(TypedDict):
    """A point of a chart, which stands for a candidate if it has an `id`."""

    x: float
    y: float
    id: NotRequired[str]
    number: NotRequired[int]
    """The candidate's place in the order in which they were begun."""
    note: NotRequired[list[str]]
    """The lines of its tooltip."""
    parents: NotRequired[list[str]]
    isFar: NotRequired[bool]
    """Whether its true score lies beyond the edge that it is drawn on."""


class Series(TypedDict):
    """Some points. `style` is one of those in `charts.js`."""

    label: str
    style: str
    points: list[Point]


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A chart. Its times are Unix times, shifted so that in UTC they read as they should."""

    title: str
    x: Literal["dollars", "time", "order"]
    y: Literal["dollars", "score"]
    series: Sequence[Series]
    caption: str = ""


@dataclass(frozen=True)
class ChartsBlock:
    """Charts, side by side. Only HTML draws them."""

    kind: ClassVar[str] = "charts"
    charts: Sequence[Chart]


@dataclass(frozen=True)
class Section:
    """Blocks under a title. A whole page is a section."""

    kind: ClassVar[str] = "section"
    title: str
    blocks: Sequence["Block"]
    folded: bool = False
    """Whether HTML shows it closed at first."""


Block = Facts | Table | NoteBlock | Listing | VerdictsBlock | ChartsBlock | Section


def describe_reference(item: EvidenceItem) -> str:
    """Say what an item of evidence points to, with the true figure if that is a measurement."""
    text = f"{item.kind} {item.ref}".rstrip()
    if item.measured:
        text += f" = {item.measured}"
    if item.score_after:
        text += f" before the change, and {item.score_after} after"
    if item.problem:
        text += f" (not found: {item.problem})"
    return text


def _describe_evidence(verdict: RoleVerdict) -> str:
    lines = []
    for item in verdict.evidence:
        mark = "checked" if item.is_quotation else "unchecked"
        lines.append(f"({mark}) {describe_reference(item)}: {item.text}")
    return "\n".join(lines)
