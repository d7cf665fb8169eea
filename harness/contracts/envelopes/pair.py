"""The shape of each reply in work on a repository."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ValidationInfo, model_validator

from harness.contracts.envelopes.base import Edit, Envelope, Strict, Words


def _probability(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError("must be from 0 to 1")
    return value


_Confidence = Annotated[float, AfterValidator(_probability)]


class Plan(Envelope):
    decision: Literal["plan", "abstain"]
    goal: str
    approach: str
    files_to_change: list[Words]
    steps: list[Words]
    testing: str
    risks_and_edge_cases: list[Words]
    out_of_scope: list[Words]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.decision == "plan" and not (self.goal and self.approach and self.steps and self.testing):
            raise ValueError("a plan needs its goal, approach, steps and testing")
        return self


class PlanFinding(Strict):
    problem: Words
    recommendation: Words
    confidence: _Confidence


class PlanReview(Envelope):
    decision: Literal["approve", "revise"]
    summary: Words
    findings: list[PlanFinding]
    open_questions: list[Words]
    residual_risks: list[Words]

    @model_validator(mode="after")
    def _says_what_to_revise(self) -> Self:
        if self.decision == "revise" and not self.findings:
            raise ValueError("findings: revise needs at least one")
        return self


class Implementation(Envelope):
    decision: Literal["done", "blocked"]
    files_touched: list[str]
    steps_completed: list[Words]
    verification: str
    deviations: list[Words]
    edits: list[Edit] = []
    deleted: list[str] = []

    @model_validator(mode="after")
    def _takes_the_real_changes(self, info: ValidationInfo) -> Self:
        return self if info.context is None else self.model_copy(update=info.context._asdict())


class Fix(Strict):
    file: Words
    line: int
    problem: Words
    correction: Words


class ImplementationReview(Envelope):
    decision: Literal["acceptable", "unacceptable"]
    summary: Words
    fixes: list[Fix]

    @model_validator(mode="after")
    def _fixes_match_decision(self) -> Self:
        if bool(self.fixes) == (self.decision == "acceptable"):
            raise ValueError("fixes: acceptable takes none, and unacceptable needs at least one")
        return self


class Finding(Strict):
    severity: Literal["critical", "high", "medium", "low"]
    file: Words
    line_start: int
    line_end: int
    problem: Words
    recommendation: Words
    confidence: _Confidence

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if not 1 <= self.line_start <= self.line_end:
            raise ValueError("line_start must be 1 or more, and line_end no less")
        return self


class CodeReview(Envelope):
    decision: Literal["approve", "needs_attention"]
    findings: list[Finding]
    next_steps: list[Words]

    @model_validator(mode="after")
    def _says_what_needs_it(self) -> Self:
        if self.decision == "needs_attention" and not self.findings:
            raise ValueError("findings: needs_attention needs at least one")
        return self


class Place(Strict):
    label: str
    reason: Words


class Ranking(Envelope):
    decision: Literal["rank", "none_acceptable"]
    ranking: list[Place]


PAIR_ENVELOPES: dict[str, type[Envelope]] = {
    "planner": Plan,
    "plan-reviewer": PlanReview,
    "implementer": Implementation,
    "implementation-reviewer": ImplementationReview,
    "code-reviewer": CodeReview,
    "adversarial-reviewer": CodeReview,
    "tournament-reviewer": Ranking,
}
