"""What a lane is assigned to work on next."""

from typing import Literal

from pydantic import BaseModel

Method = Literal["bolder", "runner_up", "specialist"]
"""A way out of a stall: a bolder change to the leader, another parent, or a specialist's turn."""


class Snapshot(BaseModel):
    """The state of the search when an assignment was made.

    One is stored for every candidate, so it holds no text. A key is that of a text which is stored once.
    """

    attempt_ids: list[str] = []
    """The latest candidates that failed, oldest first."""
    promotion_ids: list[str] = []
    """The latest promotions, oldest first."""
    advice_keys: dict[str, str] = {}
    """The latest advice, by the role that gave it."""
    outdated_advisers: list[str] = []
    """The roles whose advice was written for an earlier leader."""
    lessons_key: str | None = None
    notes_key: str | None = None
    money_left: int | None = None
    """In nano-dollars."""
    candidates_left: int | None = None
    """About how many the run can still make, this one included. None if there is no telling."""

    @property
    def advisers(self) -> list[str]:
        """The roles whose advice or lessons are in the brief."""
        return [*self.advice_keys, *(["dissector"] if self.lessons_key else [])]


class Assignment(BaseModel):
    """The parts of a proposer's brief that depend on what other lanes have done.

    The journal stores it, so that a resumed run asks the same question. Its fields are a stored format.
    """

    role: str = "engineer"
    """The role that is to propose the candidate."""
    why_chosen: str = ""
    """Why this engineer and not another, for the record. Empty if there was no choice."""
    parent_id: str
    """The candidate to build on."""
    partner_id: str | None = None
    """The second parent, for a merge."""
    leader_id: str
    """The best candidate when the assignment was made."""
    baseline_id: str
    """The candidate that the run started from."""
    tried: int = 0
    """This candidate's number among those tried since the last gain."""
    snapshot: Snapshot | None = None
    """What the role is told of the search. With None, it is told how things stand when it is asked."""
    cases: list[str] = []
    """The counterexamples that every candidate must pass."""
    slant: str = ""
    """The lane's direction, so that lanes do not all try the same idea. Briefs call it a slant."""
    method: Method | None = None
    """How this candidate departs from the usual, because the search has stalled. None if it does not."""
