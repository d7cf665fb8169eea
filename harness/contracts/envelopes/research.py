"""The envelope of each research role."""

from typing import Annotated, Literal, Self

from pydantic import (
    FiniteFloat,
    ValidationInfo,
    model_validator,
)

from harness.contracts.envelopes.base import Edit, Envelope, RealChanges, Strict, Words, at_most
from harness.text import one_line

MAX_POINTS = 16
"""The most points of advice, lessons or directions in one answer."""
MAX_KNOBS = 8
"""The most numbers that one tuning may vary."""

_Points = Annotated[list[Words], at_most(MAX_POINTS)]


class Proposal(Envelope):
    """The answer of the engineer or the combinator: edits that make a new candidate."""

    decision: Literal["propose", "abstain"]
    edits: list[Edit] = []

    @model_validator(mode="after")
    def _check_edits_match_decision(self, info: ValidationInfo) -> Self:
        if info.context is not None:
            return self._with_real_changes(info.context)
        if bool(self.edits) != (self.decision == "propose"):
            raise ValueError("edits: propose needs at least one, and abstain takes none")
        return self

    def _with_real_changes(self, changes: RealChanges) -> Self:
        """Replace the edits that an agent reports with those that it really made."""
        if changes.deleted:
            raise ValueError(f"{one_line(changes.deleted[0])} was deleted; a proposal can only write text")
        if self.decision == "abstain":
            return self.model_copy(update={"edits": []})
        if not changes.edits:
            raise ValueError("no file was changed: make the change with your tools, or abstain")
        return self.model_copy(update={"edits": changes.edits})


class Knob(Strict):
    """A number in the program that is worth varying, and the range to try."""

    path: str
    old: Words
    """Text that occurs once in the file, and holds the number."""
    value: Words
    """The number as it is written within `old`."""
    low: FiniteFloat
    high: FiniteFloat


class Tuning(Envelope):
    """The tuner's answer: the numbers for a parameter sweep to vary."""

    decision: Literal["tune", "abstain"]
    knobs: Annotated[list[Knob], at_most(MAX_KNOBS)] = []

    @model_validator(mode="after")
    def _check_knobs(self) -> Self:
        if bool(self.knobs) != (self.decision == "tune"):
            raise ValueError("knobs: tune needs at least one, and abstain takes none")
        if any(knob.low >= knob.high for knob in self.knobs):
            raise ValueError("knobs: low must be below high")
        return self


class Advice(Envelope):
    """The answer of the scout or the analyst: points for the engineer's next briefs."""

    decision: Literal["advise", "abstain"]
    advice: _Points = []

    @model_validator(mode="after")
    def _check_advice_matches_decision(self) -> Self:
        if bool(self.advice) != (self.decision == "advise"):
            raise ValueError("advice: advise needs at least one point, and abstain takes none")
        return self


class Dissection(Envelope):
    """The dissector's answer: lessons from earlier candidates, and a different direction for each lane."""

    decision: Literal["direct", "abstain"]
    lessons: _Points = []
    directions: _Points = []

    @model_validator(mode="after")
    def _check_directions_differ(self) -> Self:
        has_repeats = len(set(self.directions)) < len(self.directions)
        if self.decision == "direct" and (has_repeats or not self.directions):
            raise ValueError("directions: direct needs at least one, and no two alike")
        return self


class SpendRequest(Envelope):
    """The operator's answer: whether to pay for a candidate's costly steps."""

    decision: Literal["request", "skip"]


class Attack(Envelope):
    """The falsifier's answer: its verdict on a candidate, and inputs that may break it."""

    decision: Literal["kill", "survive"]
    cases: list[str] = []
    generator: str = ""
    """A Python program that prints more cases."""


class Review(Envelope):
    """The reviewer's answer: whether a candidate may be promoted."""

    decision: Literal["approve", "reject"]


CORE_ROLES = ("engineer", "falsifier", "reviewer")
"""The roles that every run needs, in the order in which they are asked."""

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
"""The envelope of each built-in research role."""
