"""Kinds of text that the dashboard draws in their own way, in a table's cell or among facts."""

from pathlib import PurePath
from typing import Literal, Self

from harness.dashboard.addresses import address
from harness.ledger.candidates import CandidateStatus
from harness.text import as_words

Tone = Literal["live", "good", "warning", "bad", "plain"]

_TONES: dict[CandidateStatus, Tone] = {
    CandidateStatus.PROMOTED: "good",
    CandidateStatus.AWAITING_APPROVAL: "warning",
    CandidateStatus.SCORER_ERROR: "warning",
    CandidateStatus.KILLED: "bad",
    CandidateStatus.REJECTED: "bad",
    CandidateStatus.REVOKED: "bad",
    CandidateStatus.DENIED: "bad",
}


class Link(str):
    """Text that leads to another page."""

    address: str

    def __new__(cls, text: str, address: str) -> Self:
        link = super().__new__(cls, text)
        link.address = address
        return link


class SortLink(Link):
    """A column's header, which leads to the list sorted by that column."""

    order: Literal["ascending", "descending"] | None = None
    """How the list is sorted by it now."""


class Badge(str):
    """A state in a few words, in a colour that says how things stand."""

    tone: Tone

    def __new__(cls, text: str, tone: Tone = "plain") -> Self:
        badge = super().__new__(cls, text)
        badge.tone = tone
        return badge


class Command(str):
    """A command to copy into a shell."""


def tone_of(status: CandidateStatus) -> Tone:
    return _TONES.get(status, "plain")


def outcome_badge(status: CandidateStatus) -> Badge:
    return Badge(as_words(status), tone_of(status))


def task_link(task: str, book: str = "real") -> Link:
    """Return a link to all the real runs of a task, or to all its rehearsals."""
    return Link(PurePath(task).name or task, address("/", task=task, book=None if book == "real" else book))
