"""The review workflows, which judge a change that the user has already made and edit nothing."""

from harness.contracts.envelopes.pair import CodeReview, ImplementationReview
from harness.files import Files
from harness.pair import prompts
from harness.pair.context import PairContext
from harness.runtime.delivery import RESULT


async def review_code(context: PairContext) -> None:
    """Have the user's change reviewed once, by the code reviewer or the adversarial reviewer."""
    [role] = context.contracts
    prompt = prompts.code_reviewer(context.request.goal, context.start)
    answer = await context.ask(role, CodeReview, step=role, prompt=prompt)
    context.result.changed = context.start.dirty
    context.result.record_review(answer.envelope)


async def review_local_implementation(context: PairContext, plan: str) -> None:
    """Run the checks on the user's change, and have it reviewed once against a plan."""
    results = await context.run_checks("review", context.start_files)
    context.result.changed = context.start.dirty
    context.result.checks = results
    prompt = prompts.local_implementation_reviewer(plan, context.start, results)
    await ask_implementation_reviewer(context, round_number=1, prompt=prompt, files=context.start_files)
    if any(result.fault for result in results):
        context.result.verdict = "fails_a_check"


async def ask_implementation_reviewer(
    context: PairContext, *, round_number: int, prompt: str, files: Files, follow_up: str | None = None
) -> ImplementationReview:
    """Ask whether `files` carry out the plan, and record the review in the result."""
    role = "implementation-reviewer"
    answer = await context.ask(
        role,
        ImplementationReview,
        step=f"{RESULT}/{round_number}/{role}",
        prompt=prompt,
        follow_up=follow_up,
        files=files,
    )
    context.result.record_review(answer.envelope)
    return answer.envelope
