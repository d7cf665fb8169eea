"""What a report shows, apart from how. Each format draws these blocks, and treats every string as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.reports.candidate_detail import Verdict


class Id(str):
    """Of a run, a candidate or a call. The dashboard makes it a link."""


class RunId(Id):
    pass


@dataclass(frozen=True)
class Facts:
    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[str] = ()
    total: Sequence[str] = ()


@dataclass(frozen=True)
class Note:
    text: str
    warns: bool = False


@dataclass(frozen=True)
class Listing:
    title: str
    text: str
    is_diff: bool = False


@dataclass(frozen=True)
class Verdicts:
    columns: Sequence[Verdict]


@dataclass(frozen=True)
class Chart:
    """In a box of 100 by 100, from the top left. Only HTML draws it."""

    title: str
    x_labels: tuple[str, str]
    y_labels: Sequence[tuple[float, str]]
    lines: Sequence[tuple[str, str]]
    """Each with its style, and its points."""
    dots: Sequence[tuple[str, float, float, str]] = ()
    """Each with its style, its place, and its label."""
    caption: str = ""


@dataclass(frozen=True)
class Charts:
    charts: Sequence[Chart]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    folded: bool = False


Block = Facts | Table | Note | Listing | Verdicts | Charts | Section


def describe_reference(evidence: Mapping[str, object]) -> str:
    """What an item of evidence points to, with the true figure if that is a measurement."""
    text = f"{evidence['kind']} {evidence['ref']}".rstrip()
    if evidence.get("measured"):
        text += f" = {evidence['measured']}"
    if evidence.get("after"):
        text += f" before the change, and {evidence['after']} after"
    return text


def verdict_table(verdicts: Verdicts) -> Table:
    """For a format with nothing better than a table to set them side by side."""

    def line(item: dict[str, object]) -> str:
        mark = "checked" if item["kind"] == "file" else "unchecked"
        return f"({mark}) {describe_reference(item)}: {item['text']}"

    columns = verdicts.columns
    rows = [
        ["DECISION", *(verdict.decision for verdict in columns)],
        ["WHY", *(verdict.why for verdict in columns)],
        ["EVIDENCE", *("\n".join(map(line, verdict.evidence)) for verdict in columns)],
    ]
    return Table("", ["", *(f"{verdict.role}\n{verdict.link}" for verdict in columns)], rows)
