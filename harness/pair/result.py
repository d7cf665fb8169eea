"""`PairResult`, which a pair command prints with `--json`, and its parts. The keys are a public interface."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, PlainSerializer, SerializeAsAny

from harness.contracts.envelopes.pair import CodeReview, Implementation, ImplementationReview, PlanReview
from harness.files import Files, changed_names
from harness.ledger.runs import Status
from harness.pair.call_summary import CallSummary
from harness.pair.change import Change
from harness.pair.check_comparison import CheckComparison
from harness.workspace.changes import IgnoredChanges
from harness.workspace.check_result import CheckResult

PairReview = PlanReview | ImplementationReview | CodeReview

PairVerdict = Literal[
    # A reviewer's decision.
    "approve",
    "revise",
    "acceptable",
    "unacceptable",
    "needs_attention",
    # The harness's own.
    "unfinished",
    "fails_a_check",
    "no_winner",
    "ranked",
]


def _without_edits(claim: Implementation) -> dict[str, object]:
    return claim.model_dump(exclude={"edits", "deleted"})


_Claim = Annotated[Implementation, PlainSerializer(_without_edits)]


class ComparedCheck(CheckResult):
    """A check's result after a change, with how it compares to the result before."""

    failed_before: bool
    excused: bool
    why_not_excused: str | None

    @classmethod
    def of(cls, comparison: CheckComparison) -> Self:
        return cls(
            **comparison.after.model_dump(),
            failed_before=bool(comparison.before.fault),
            excused=comparison.is_excused,
            why_not_excused=comparison.why_not_excused,
        )


class TournamentEntry(BaseModel):
    """How one implementer did in a tournament."""

    label: str
    link: str
    place: int | None
    """1 for the best. None if the entry was not ranked."""
    reason: str | None
    """Why it has its place, or why it was eliminated."""
    changed: list[str]
    not_taken: IgnoredChanges
    checks: list[ComparedCheck]
    claim: _Claim | None


class WorkflowResult(BaseModel):
    """What a workflow has produced so far. A field that it has not assigned is left out of the JSON."""

    verdict: PairVerdict | None = None

    dirty_before: list[str] = []
    """The files that the user had changed before the run."""
    not_reviewed: list[str] = []
    """The changed files that a reviewer could not be shown."""
    left_out: dict[str, str] = {}
    """The files that no role or check gets, each with the reason."""

    slot: str | None = None
    plan: str | None = None
    review: PairReview | None = None
    """The latest review."""

    changed: list[str] | None = None
    not_taken: IgnoredChanges = {}
    checks: Sequence[SerializeAsAny[CheckResult]] = []
    """Each is a `ComparedCheck`, unless the checks ran only once, on the user's own change."""
    claim: _Claim | None = None
    applied: bool = False
    """Whether the change is in the user's files."""
    tree: str | None = None
    """The folder that holds an isolated change."""

    entries: list[TournamentEntry] = []
    winner: str | None = None

    def record_review(self, review: PairReview) -> None:
        """Keep a review, and take its decision as the verdict."""
        self.verdict = review.decision
        self.review = review

    def record_change(self, change: Change, start_files: Files) -> None:
        """Describe an implementer's change as it now stands."""
        self.changed = changed_names(start_files, change.files)
        self.not_taken = change.not_taken
        self.checks = [ComparedCheck.of(check) for check in change.checks]
        self.claim = change.claim


class PairResult(BaseModel):
    """How a pair run ended, what it produced, and what it cost."""

    run_id: str
    status: Status
    workflow: WorkflowResult
    budget_usd: str
    spent_usd: str
    calls: list[CallSummary]
    error: str | None

    def as_json(self) -> dict[str, object]:
        """The object that `--json` prints, in which the workflow's fields are at the top level."""
        return {
            **self.model_dump(include={"run_id", "status"}),
            **self.workflow.model_dump(include={"verdict", *self.workflow.model_fields_set}),
            **self.model_dump(exclude={"run_id", "status", "workflow"}),
        }
