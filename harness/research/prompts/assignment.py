"""What a lane is assigned to work on next."""

from typing import Literal

from pydantic import BaseModel

Method = Literal["bolder", "runner_up", "specialist", "baseline"]
"""A way out of a stall: a bolder change to the leader, another parent, or a specialist's turn."""


class Assignment(BaseModel):
    """The parts of a proposer's brief that depend on what other lanes have done.

    The journal stores it, so that a resumed run asks the same question. Its fields are a stored format.
    """

    role: str = "engineer"
    """The role that is to propose the candidate."""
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
    attempts: str = ""
    """Recent failed attempts, from `describe_attempts`."""
    cases: list[str] = []
    """The counterexamples that every candidate must pass."""
    notes: list[str] = []
    """The user's steering notes, oldest first."""
    advice: dict[str, str] = {}
    """The latest advice, by the role that gave it."""
    lessons: list[str] = []
    """What the dissector has learned from earlier candidates."""
    slant: str = ""
    """A direction for this lane alone, so that lanes do not all try the same idea."""
    method: Method | None = None
    """How this candidate departs from the usual, because the search has stalled. None if it does not."""
