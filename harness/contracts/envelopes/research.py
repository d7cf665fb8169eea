"""The envelope of each research role."""

from typing import Annotated, Literal, Self

from pydantic import (
    FiniteFloat,
    ValidationInfo,
    model_validator,
)

from harness.contracts.envelopes.base import Edit, Envelope, Strict, Words, at_most
from harness.text import one_line

MAX_CASES = 16
MAX_POINTS = 16
MAX_KNOBS = 8

_Points = Annotated[list[Words], at_most(MAX_POINTS)]


class Proposal(Envelope):
    decision: Literal["propose", "abstain"]
    edits: list[Edit] = []

    @model_validator(mode="after")
    def _edits_match_decision(self, info: ValidationInfo) -> Self:
        if info.context is not None:  # what an agent really changed counts, whatever it says
            if deleted := info.context.deleted:
                raise ValueError(f"{one_line(deleted[0])} was deleted; a proposal can only write text")
            if self.decision == "propose" and not info.context.edits:
                raise ValueError("no file was changed: make the change with your tools, or abstain")
            return self.model_copy(update={"edits": info.context.edits if self.decision == "propose" else []})
        if bool(self.edits) != (self.decision == "propose"):
            raise ValueError("edits: propose needs at least one, and abstain takes none")
        return self


class Knob(Strict):
    path: str
    old: Words
    value: Words
    low: FiniteFloat
    high: FiniteFloat


class Tuning(Envelope):
    decision: Literal["tune", "abstain"]
    knobs: Annotated[list[Knob], at_most(MAX_KNOBS)] = []

    @model_validator(mode="after")
    def _knobs_match_decision(self) -> Self:
        if bool(self.knobs) != (self.decision == "tune"):
            raise ValueError("knobs: tune needs at least one, and abstain takes none")
        if any(knob.low >= knob.high for knob in self.knobs):
            raise ValueError("knobs: low must be below high")
        return self


class Advice(Envelope):
    decision: Literal["advise", "abstain"]
    advice: _Points = []

    @model_validator(mode="after")
    def _advice_matches_decision(self) -> Self:
        if bool(self.advice) != (self.decision == "advise"):
            raise ValueError("advice: advise needs at least one point, and abstain takes none")
        return self


class Dissection(Envelope):
    decision: Literal["direct", "abstain"]
    lessons: _Points = []
    directions: _Points = []

    @model_validator(mode="after")
    def _directions_differ(self) -> Self:
        if self.decision == "direct" and not 0 < len(set(self.directions)) == len(self.directions):
            raise ValueError("directions: direct needs at least one, and no two alike")
        return self


class SpendRequest(Envelope):
    decision: Literal["request", "skip"]


class Attack(Envelope):
    decision: Literal["kill", "survive"]
    cases: Annotated[list[str], at_most(MAX_CASES)] = []


class Review(Envelope):
    decision: Literal["approve", "reject"]


CORE_ROLES = ("engineer", "falsifier", "reviewer")
"""Those that every run needs, in the order in which they are asked."""
ENVELOPES: dict[str, type[Envelope]] = {
    "engineer": Proposal,
    "falsifier": Attack,
    "reviewer": Review,
    "scout": Advice,
    "analyst": Advice,
    "dissector": Dissection,
    "combinator": Proposal,
    "tuner": Tuning,
    "operator": SpendRequest,
}
