"""The plan workflow: a planner drafts a plan, and revises it until a reviewer approves."""

from collections.abc import Sequence

from harness.contracts.envelopes.pair import Plan, PlanReview
from harness.errors import FailClosedError
from harness.ledger import plans
from harness.pair import prompts
from harness.pair.context import PairContext
from harness.pair.prompts import RejectedDraft
from harness.text import counted


async def make_plan(context: PairContext) -> str:
    """Return the text of an approved plan. Raises `FailClosedError` if the rounds run out first."""
    rejected: list[RejectedDraft] = []
    for round_number in context.round_numbers:
        answer = await context.ask(
            "planner",
            Plan,
            step=f"plan/{round_number}/planner",
            prompt=prompts.planner(context.request.goal, rejected),
            follow_up=prompts.planner_follow_up(rejected[-1]) if rejected else None,
        )
        if answer.envelope.decision == "abstain":
            raise FailClosedError(f"the planner gave no plan: {answer.envelope.why}")
        plan = prompts.plan_as_text(answer.envelope)
        review = await review_plan(context, plan, rejected)
        if review.decision == "approve":
            return plan
        rejected.append(RejectedDraft(number=round_number, text=plan, review=review))
    raise FailClosedError(f"the plan was not approved in {counted(context.request.rounds, 'round')}")


async def review_plan(context: PairContext, plan: str, rejected: Sequence[RejectedDraft] = ()) -> PlanReview:
    """Have a plan reviewed, and store it in the request's slot whatever the verdict."""
    round_number = len(rejected) + 1
    answer = await context.ask(
        "plan-reviewer",
        PlanReview,
        step=f"plan/{round_number}/plan-reviewer",
        prompt=prompts.plan_reviewer(plan, goal=context.request.goal, rejected=rejected),
        follow_up=prompts.plan_reviewer_follow_up(plan),
    )
    review = answer.envelope
    stored_plan = plans.StoredPlan(
        repository=str(context.checkout),
        slot=context.request.slot,
        text=plan,
        verdict=review.decision,
        review=review.model_dump_json(),
        run_id=context.run.id,
    )
    await context.run.database.transact(plans.put, stored_plan)
    context.result.slot = context.request.slot
    context.result.plan = plan
    context.result.record_review(review)
    return review
