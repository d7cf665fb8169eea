"""Drafting a plan and having it reviewed, in bounded rounds."""

from harness.contracts.pair_envelopes import Plan, PlanReview
from harness.errors import FailClosedError
from harness.ledger import plans
from harness.pair.bench import Bench
from harness.pair.briefs import plan_as_text, said, section
from harness.text import counted


async def make_plan(bench: Bench) -> str:
    """Gives a plan only once it is approved. The latest is stored whatever its verdict."""
    goal, history, news = f"# The goal\n\n{bench.request.goal}\n\n", "", None
    for number in range(1, bench.request.rounds + 1):
        draft: Plan = await bench.ask("planner", f"plan/{number}/planner", goal + history, sequel=news)
        if draft.decision == "abstain":
            raise FailClosedError(f"the planner gave no plan: {draft.why}")
        review = await review_plan(bench, text := plan_as_text(draft), number, goal + history)
        if review.decision == "approve":
            return text
        news = said(f"The review of draft {number}", review) + "Give the whole plan again, revised.\n\n"
        history += section(f"Draft {number}", text) + news
    raise FailClosedError(f"the plan was not approved in {counted(bench.request.rounds, 'round')}")


async def review_plan(bench: Bench, text: str, number: int = 1, context: str = "") -> PlanReview:
    latest, slot = section("The plan to review", text), bench.request.slot
    review: PlanReview = await bench.ask(
        "plan-reviewer", f"plan/{number}/plan-reviewer", context + latest, sequel=latest
    )
    stored = plans.StoredPlan(
        str(bench.tree.root), slot, text, review.decision, review.model_dump_json(), bench.gate.run_id
    )
    await bench.gate.database.transact(plans.put, stored)
    bench.result |= {"slot": slot, "plan": text, "verdict": review.decision, "review": review.model_dump()}
    return review
