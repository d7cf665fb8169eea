"""The implement workflow: edit a copy, run the checks and get a review, until the change is accepted."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.aio import uninterrupted
from harness.contracts.edits import diff
from harness.contracts.envelopes.pair import ImplementationReview
from harness.errors import FailClosedError
from harness.files import Files, write_files
from harness.pair import prompts
from harness.pair.change import Change
from harness.pair.context import PairContext
from harness.pair.implementer import Implementer
from harness.pair.review import ask_implementation_reviewer
from harness.runtime.delivery import RESULT, apply_to_folder
from harness.text import counted
from harness.workspace.check_result import CheckResult


async def implement(context: PairContext, plan: str, checks_before: Sequence[CheckResult]) -> None:
    """Carry out a plan and deliver the change. Raises `FailClosedError` if no round's change is accepted."""
    implementer = Implementer(
        context=context, role="implementer", label=RESULT, plan=plan, checks_before=checks_before
    )
    reviewer = _ChangeReviewer(context=context, plan=plan, last_reviewed=context.start_files)
    result = context.result
    result.verdict = "unfinished"
    result.review = None
    result.applied = False

    for round_number in context.round_numbers:
        change = await implementer.run_round(round_number)
        result.record_change(change, context.start_files)
        if change.why_blocked:
            raise FailClosedError(f"the implementer is blocked: {change.why_blocked}")
        if change.why_unfinished:
            result.verdict = "unfinished"
            continue
        if change.goes_to_review:
            review = await reviewer.review(round_number, change)
            if review.decision == "unacceptable":
                implementer.report_review(round_number, review)
                continue
            if not change.fails_a_check:
                await _deliver(context, change.files)
                return
        result.verdict = "fails_a_check"
        implementer.report_failed_checks(round_number)

    rounds = counted(context.request.rounds, "round")
    message = f"the change was not accepted in {rounds}, so it was not applied"
    raise FailClosedError("; ".join(filter(None, [message, implementer.change.why_unfinished])))


@dataclass(kw_only=True)
class _ChangeReviewer:
    """Asks the implementation reviewer about each round, and reminds it of its earlier reviews."""

    context: PairContext
    plan: str
    last_reviewed: Files
    reviews: dict[int, ImplementationReview] = field(default_factory=dict)
    """By round number. A round that failed a check has none."""

    async def review(self, round_number: int, change: Change) -> ImplementationReview:
        prompt = prompts.implementation_reviewer(
            self.plan, change, earlier_reviews=self.reviews, dirty=self.context.start.dirty
        )
        follow_up = prompts.implementation_reviewer_follow_up(change, diff(self.last_reviewed, change.files))
        review = await ask_implementation_reviewer(
            self.context, round_number=round_number, prompt=prompt, follow_up=follow_up, files=change.files
        )
        self.reviews[round_number] = review
        self.last_reviewed = change.files
        return review


async def _deliver(context: PairContext, files: Files) -> None:
    """Write accepted files into the user's repository or, with `--isolated`, into the run's folder."""
    run = context.run
    if context.request.isolated:
        folder = run.folder / "tree"
        await uninterrupted(asyncio.to_thread(write_files, folder, files))
        context.result.tree = str(folder)
    else:
        await uninterrupted(
            apply_to_folder(
                files, context.checkout, start=context.start_files, ledger=run.ledger, run_id=run.id
            )
        )
        context.result.applied = True
