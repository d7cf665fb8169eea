"""Kinds of text that the dashboard draws in their own way, in a table's cell or among facts."""

import time
from pathlib import PurePath
from typing import Literal, Self

from harness.dashboard.addresses import address
from harness.ledger.candidates import CandidateStatus
from harness.reports.phrases import as_words
from harness.times import UNITS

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


def short_moment(seconds: float) -> str:
    """Write a Unix time in the local time zone, with no year."""
    return time.strftime("%d %b %H:%M:%S", time.localtime(seconds))


def short_duration(seconds: float) -> str:
    """Write a length of time in its largest units, such as "4.2 s" or "3 h 5 min"."""
    seconds = max(seconds, 0)
    if seconds < 10:
        return f"{seconds:.1f} s"
    hours, rest = divmod(int(seconds), UNITS["h"])
    minutes, rest = divmod(rest, UNITS["m"])
    if hours:
        return f"{hours:,} h {minutes} min".removesuffix(" 0 min")
    return f"{minutes} min {rest} s".removesuffix(" 0 s") if minutes else f"{rest} s"
