"""The envelope of each role in pair work, where models plan, make and review a change to a repository."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ValidationInfo, model_validator

from harness.contracts.envelopes.base import Edit, Envelope, RealChanges, Strict, Words


def _check_probability(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError("must be from 0 to 1")
    return value


_Confidence = Annotated[float, AfterValidator(_check_probability)]


class Plan(Envelope):
    """The planner's answer: how a change is to be made and tested."""

    decision: Literal["plan", "abstain"]
    goal: str
    approach: str
    files_to_change: list[Words]
    steps: list[Words]
    testing: str
    risks_and_edge_cases: list[Words]
    out_of_scope: list[Words]

    @model_validator(mode="after")
    def _check_plan_is_complete(self) -> Self:
        if self.decision == "plan" and not (self.goal and self.approach and self.steps and self.testing):
            raise ValueError("a plan needs its goal, approach, steps and testing")
        return self


class PlanFinding(Strict):
    """One problem that a reviewer sees in a plan."""

    problem: Words
    recommendation: Words
    confidence: _Confidence


class PlanReview(Envelope):
    """The plan reviewer's answer: approve the plan, or send it back with findings."""

    decision: Literal["approve", "revise"]
    summary: Words
    findings: list[PlanFinding]
    open_questions: list[Words]
    residual_risks: list[Words]

    @model_validator(mode="after")
    def _check_revise_has_findings(self) -> Self:
        if self.decision == "revise" and not self.findings:
            raise ValueError("findings: revise needs at least one")
        return self


class Implementation(Envelope):
    """The implementer's answer: the changes that it made, and how it checked them."""

    decision: Literal["done", "blocked"]
    files_touched: list[str]
    steps_completed: list[Words]
    verification: str
    deviations: list[Words]
    edits: list[Edit] = []
    deleted: list[str] = []

    @model_validator(mode="after")
    def _use_real_changes(self, info: ValidationInfo) -> Self:
        """Replace the edits that an agent reports with those that it really made."""
        real_changes: RealChanges | None = info.context
        if real_changes is None:
            return self
        return self.model_copy(update={"edits": real_changes.edits, "deleted": real_changes.deleted})


class Fix(Strict):
    """One correction that an implementation needs."""

    file: Words
    line: int
    problem: Words
    correction: Words


class ImplementationReview(Envelope):
    """The implementation reviewer's answer: accept the work, or list the fixes that it needs."""

    decision: Literal["acceptable", "unacceptable"]
    summary: Words
    fixes: list[Fix]

    @model_validator(mode="after")
    def _check_fixes_match_decision(self) -> Self:
        if bool(self.fixes) != (self.decision == "unacceptable"):
            raise ValueError("fixes: acceptable takes none, and unacceptable needs at least one")
        return self


class Finding(Strict):
    """One problem that a code reviewer sees, with the lines where it is."""

    severity: Literal["critical", "high", "medium", "low"]
    file: Words
    line_start: int
    line_end: int
    problem: Words
    recommendation: Words
    confidence: _Confidence

    @model_validator(mode="after")
    def _check_line_range(self) -> Self:
        if not 1 <= self.line_start <= self.line_end:
            raise ValueError("line_start must be 1 or more, and line_end no less")
        return self


class CodeReview(Envelope):
    """The answer of the code reviewer or the adversarial reviewer."""

    decision: Literal["approve", "needs_attention"]
    findings: list[Finding]
    next_steps: list[Words]

    @model_validator(mode="after")
    def _check_attention_has_findings(self) -> Self:
        if self.decision == "needs_attention" and not self.findings:
            raise ValueError("findings: needs_attention needs at least one")
        return self


class Place(Strict):
    """One implementation in a tournament's ranking, named by the label under which it was shown."""

    label: str
    reason: Words


class Ranking(Envelope):
    """The tournament reviewer's answer: the competing implementations in order of merit."""

    decision: Literal["rank", "none_acceptable"]
    ranking: list[Place]
    """The best first."""


PAIR_ENVELOPES: dict[str, type[Envelope]] = {
    "planner": Plan,
    "plan-reviewer": PlanReview,
    "implementer": Implementation,
    "implementation-reviewer": ImplementationReview,
    "code-reviewer": CodeReview,
    "adversarial-reviewer": CodeReview,
    "tournament-reviewer": Ranking,
}
"""The envelope of each built-in pair role."""
