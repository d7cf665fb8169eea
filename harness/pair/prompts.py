"""The prompts of the pair roles. Their wording is in the `templates` folder.

A prompt is hashed whole into its step's key in the journal. If a template changes by one byte, a run that
is resumed pays for that step again.

A follow-up is the short form of a prompt, for an agent that still has its earlier conversation.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.contracts.brief import as_data
from harness.contracts.envelopes.base import Envelope
from harness.contracts.envelopes.pair import ImplementationReview, Plan, PlanReview
from harness.errors import FailClosedError
from harness.files import Files
from harness.pair.change import Change
from harness.pair.check_comparison import compare_checks
from harness.pair.start import StartingPoint
from harness.templates import render
from harness.text import clip, counted, one_line
from harness.workspace.changes import describe_not_taken
from harness.workspace.check_result import CheckResult

MAX_DIFF_CHARACTERS = 400_000
_MAX_LISTING_CHARACTERS = 20_000
_MAX_DIRTY_NAMES = 200
_MAX_TOP_LEVEL_CHARACTERS = 4000
_LIKELY_FILES = 30


@dataclass(frozen=True, kw_only=True)
class RejectedDraft:
    """A draft of the plan, with the review that sent it back."""

    number: int
    text: str
    review: PlanReview


def bundle(files: Files, ranked: Sequence[str], *, shown: Sequence[str]) -> str:
    """The text of the files in `shown` and the names of the rest, for a link that has no tools."""
    hidden = files.keys() - shown
    other_names = "\n".join(one_line(name) for name in ranked if name in hidden)
    return _render(
        "bundle.j2",
        shown={name: files[name].text or "" for name in shown},
        other_names=clip(other_names, _MAX_LISTING_CHARACTERS),
    )


def overview(ranked: Sequence[str]) -> str:
    """The repository's shape and its likeliest files, for a link that has tools to read them with."""
    sizes = Counter("".join(name.partition("/")[:2]) for name in ranked)
    top_level = [
        f"{name} ({counted(size, 'file')})" if name.endswith("/") else name
        for name, size in sorted(sizes.items())
    ]
    return _render(
        "overview.j2",
        top_level=clip("\n".join(map(one_line, top_level)), _MAX_TOP_LEVEL_CHARACTERS),
        likely="\n".join(map(one_line, ranked[:_LIKELY_FILES])),
    )


def plan_as_text(plan: Plan) -> str:
    """A plan as Markdown, which is how it is stored and how people and roles read it."""
    return _render("plan.j2", plan=plan)


def planner(goal: str, rejected: Sequence[RejectedDraft]) -> str:
    """Ask for a plan, showing each earlier draft with its review."""
    return _render("planner.j2", goal=goal, rejected=rejected)


def planner_follow_up(draft: RejectedDraft) -> str:
    return _render("planner_follow_up.j2", draft=draft)


def plan_reviewer(plan: str, *, goal: str, rejected: Sequence[RejectedDraft]) -> str:
    """Ask for a review of a plan, showing all that the planner was shown."""
    return _render("plan_reviewer.j2", plan=plan, goal=goal, rejected=rejected)


def plan_reviewer_follow_up(plan: str) -> str:
    return _render("plan_reviewer_follow_up.j2", plan=plan)


def implementer(
    plan: str, *, checks_before: Sequence[CheckResult], patch: str, feedback: Sequence[str]
) -> str:
    """Ask for a plan to be carried out. After the first round, the edits and feedback so far are shown."""
    _check_size(patch)
    checks = compare_checks(before=checks_before, after=checks_before)
    return _render("implementer.j2", plan=plan, checks=checks, patch=patch, feedback=feedback)


def feedback_from_checks(round_number: int, change: Change) -> str:
    """Tell an implementer which checks hold its change back."""
    # The release of ledger format 1 gave no reasons, and may already have paid for the answer to that prompt.
    is_format_1 = any(check.after.predates_named_tests for check in change.checks)
    was_sent_without_reasons = is_format_1 and not change.goes_to_review
    return _render(
        "feedback_from_checks.j2",
        round_number=round_number,
        change=change,
        with_reasons=not was_sent_without_reasons,
    )


def feedback_when_unfinished(round_number: int, why: str) -> str:
    """Tell an implementer that its last call ended before its work did."""
    return _render("feedback_when_unfinished.j2", round_number=round_number, why=why)


def feedback_from_review(round_number: int, review: ImplementationReview) -> str:
    """Tell an implementer why the reviewer did not accept its change."""
    return _render("feedback_from_review.j2", round_number=round_number, review=review)


def implementation_reviewer(
    plan: str, change: Change, *, earlier_reviews: Mapping[int, ImplementationReview], dirty: Sequence[str]
) -> str:
    """Ask whether an implementer's change carries out the plan. `earlier_reviews` go by round number."""
    _check_size(change.patch)
    return _render(
        "implementation_reviewer.j2",
        plan=plan,
        change=change,
        earlier_reviews=earlier_reviews,
        dirty=dirty[:_MAX_DIRTY_NAMES],
    )


def implementation_reviewer_follow_up(change: Change, patch_since_review: str) -> str:
    _check_size(patch_since_review)
    return _render("implementation_reviewer_follow_up.j2", change=change, patch=patch_since_review)


def local_implementation_reviewer(plan: str, start: StartingPoint, results: Sequence[CheckResult]) -> str:
    """Ask whether the user's own uncommitted change carries out the plan."""
    _check_size(start.patch)
    # The checks never ran without the change, so none is said to have failed before.
    passing = [result.model_copy(update={"fault": None}) for result in results]
    return _render(
        "local_implementation_reviewer.j2",
        plan=plan,
        patch=start.patch,
        unseen=start.unseen,
        checks=compare_checks(before=passing, after=results),
    )


def code_reviewer(focus: str, start: StartingPoint) -> str:
    """Ask for a review of the user's own change."""
    _check_size(start.patch)
    return _render("code_reviewer.j2", focus=focus, patch=start.patch, unseen=start.unseen)


def tournament_reviewer(plan: str, entries: Mapping[str, Change]) -> str:
    """Ask for a ranking of changes, which are known only by their labels."""
    for change in entries.values():
        _check_size(change.patch)
    return _render("tournament_reviewer.j2", plan=plan, entries=entries)


def _check_size(patch: str) -> None:
    """Refuse a diff that is too long to show whole. A reviewer who saw part would seem to have passed all."""
    if len(patch) > MAX_DIFF_CHARACTERS:
        raise FailClosedError(f"the change is over the limit of {MAX_DIFF_CHARACTERS:,} characters: split it")


def _answer_as_json(envelope: Envelope) -> str:
    return envelope.model_dump_json(indent=1, exclude={"edits", "deleted", "evidence"})


def _render(template: str, **values: object) -> str:
    """Fill in a template, which may also call the three functions given here."""
    return render(
        "pair",
        template,
        as_data=as_data,
        answer_as_json=_answer_as_json,
        describe_not_taken=describe_not_taken,
        **values,
    )
