"""Drafting a plan and having it reviewed, in bounded rounds."""

from harness.contracts.envelopes.pair import Plan, PlanReview
from harness.errors import FailClosedError
from harness.ledger import plans
from harness.pair.briefs import plan_as_text, said, section
from harness.pair.context import PairContext
from harness.text import counted


async def make_plan(bench: PairContext) -> str:
    """Gives a plan only once it is approved. The latest is stored whatever its verdict."""
    goal = f"# The goal\n\n{bench.request.goal}\n\n"
    history = ""
    news = None
    for number in range(1, bench.request.rounds + 1):
        draft: Plan = await bench.ask("planner", f"plan/{number}/planner", goal + history, follow_up=news)
        if draft.decision == "abstain":
            raise FailClosedError(f"the planner gave no plan: {draft.why}")
        review = await review_plan(bench, text := plan_as_text(draft), number, goal + history)
        if review.decision == "approve":
            return text
        news = said(f"The review of draft {number}", review) + "Give the whole plan again, revised.\n\n"
        history += section(f"Draft {number}", text) + news
    raise FailClosedError(f"the plan was not approved in {counted(bench.request.rounds, 'round')}")


async def review_plan(bench: PairContext, text: str, number: int = 1, context: str = "") -> PlanReview:
    latest = section("The plan to review", text)
    slot = bench.request.slot
    review: PlanReview = await bench.ask(
        "plan-reviewer", f"plan/{number}/plan-reviewer", context + latest, follow_up=latest
    )
    stored = plans.StoredPlan(
        str(bench.tree.root), slot, text, review.decision, review.model_dump_json(), bench.run.id
    )
    await bench.run.database.transact(plans.put, stored)
    bench.result |= {"slot": slot, "plan": text, "verdict": review.decision, "review": review.model_dump()}
    return review
