"""harness plan, implement, quick, review and tournament"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NoReturn

from typer import Argument, Context, Option

from harness.cli import options
from harness.errors import ConfigError

_Goal = Annotated[str | None, Argument(help="What is wanted. With -, it is read from stdin.")]
_Link = Annotated[
    str | None, Option(metavar="LINK", help="provider:model, or opus, sonnet, haiku, sol or flash.")
]
_Effort = Annotated[
    str | None, Option(metavar="LEVEL", help="none, minimal, low, medium, high, xhigh or max.")
]
_Budget = Annotated[str | None, Option(metavar="USD", help=f"The cap. Default: {options.PAIR_BUDGET}.")]
_Rounds = Annotated[
    int | None, Option(min=1, max=20, metavar="N", help=f"At most. Default: {options.ROUNDS}.")
]
_Slot = Annotated[str, Option(metavar="NAME", help="Where this repository's plan is kept.")]
_PlanFile = Annotated[
    str | None, Option("--plan", metavar="FILE", help="Your own plan, in place of the slot's.")
]
_Checks = Annotated[
    list[str] | None, Option("--check", metavar="COMMAND", help="It must exit 0. Repeatable.")
]
_Isolated = Annotated[
    bool, Option("--isolated", help="Leave the result in a separate tree, and not in yours.")
]
_ReviewOnly = Annotated[bool, Option("--review-only", help="Review what is there, once.")]


def plan(
    context: Context,
    goal: _Goal = None,
    slot: _Slot = "default",
    review_only: _ReviewOnly = False,
    plan_file: _PlanFile = None,
    rounds: _Rounds = None,
    planner: _Link = None,
    planner_effort: _Effort = None,
    plan_reviewer: _Link = None,
    plan_reviewer_effort: _Effort = None,
    effort: _Effort = None,
    budget: _Budget = None,
    routes: options.RoutesOption = None,
    include: options.IncludeOption = None,
    no_sandbox: options.NoSandboxOption = False,
    background: options.BackgroundOption = False,
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Draft a plan for this repository, and have it reviewed."""
    if plan_file and not review_only:
        raise ConfigError("--plan goes with --review-only")
    _begin("plan", context.params, *["planner"] * (not review_only), "plan-reviewer")


def implement(
    context: Context,
    slot: _Slot = "default",
    plan_file: _PlanFile = None,
    checks: _Checks = None,
    isolated: _Isolated = False,
    resume: Annotated[bool, Option("--resume", help="Carry on the latest run here that stopped.")] = False,
    review_only: _ReviewOnly = False,
    rounds: _Rounds = None,
    implementer: _Link = None,
    implementer_effort: _Effort = None,
    implementation_reviewer: _Link = None,
    implementation_reviewer_effort: _Effort = None,
    effort: _Effort = None,
    budget: _Budget = None,
    routes: options.RoutesOption = None,
    include: options.IncludeOption = None,
    no_sandbox: options.NoSandboxOption = False,
    background: options.BackgroundOption = False,
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Carry out a stored plan: implement, check, review and fix."""
    if resume:
        from harness.cli.pairing import carry_on

        honoured = ("resume", "budget", "rounds", "background", "as_json", "ledger")
        for option in context.command.params:
            if option.name not in honoured and context.params[str(option.name)] not in (
                option.default,
                (),
                [],
            ):
                raise ConfigError(f"a resumed run keeps its own settings, so it cannot take {option.opts[0]}")
        carry_on(None, budget, rounds, background, as_json, ledger, ("implement", "quick"))
    _begin("implement", context.params, *["implementer"] * (not review_only), "implementation-reviewer")


def quick(
    context: Context,
    goal: _Goal = None,
    slot: _Slot = "quick",
    checks: _Checks = None,
    isolated: _Isolated = False,
    rounds: _Rounds = None,
    planner: _Link = None,
    planner_effort: _Effort = None,
    plan_reviewer: _Link = None,
    plan_reviewer_effort: _Effort = None,
    implementer: _Link = None,
    implementer_effort: _Effort = None,
    implementation_reviewer: _Link = None,
    implementation_reviewer_effort: _Effort = None,
    effort: _Effort = None,
    budget: _Budget = None,
    routes: options.RoutesOption = None,
    include: options.IncludeOption = None,
    no_sandbox: options.NoSandboxOption = False,
    background: options.BackgroundOption = False,
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Plan and implement, in one go."""
    _begin("quick", context.params, "planner", "plan-reviewer", "implementer", "implementation-reviewer")


def review(
    context: Context,
    goal: Annotated[str | None, Argument(metavar="[FOCUS]", help="What to look at most.")] = None,
    base: Annotated[
        str | None, Option(metavar="REF", help="All since this branch left REF. Default: HEAD.")
    ] = None,
    adversarial: Annotated[bool, Option("--adversarial", help="Challenge the design too.")] = False,
    code_reviewer: _Link = None,
    code_reviewer_effort: _Effort = None,
    adversarial_reviewer: _Link = None,
    adversarial_reviewer_effort: _Effort = None,
    effort: _Effort = None,
    budget: _Budget = None,
    routes: options.RoutesOption = None,
    include: options.IncludeOption = None,
    no_sandbox: options.NoSandboxOption = False,
    background: options.BackgroundOption = False,
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Review the working tree, or a branch."""
    _begin(
        "review",
        context.params,
        "adversarial-reviewer" if adversarial or adversarial_reviewer else "code-reviewer",
    )


def tournament(
    context: Context,
    slot: _Slot = "default",
    plan_file: _PlanFile = None,
    checks: _Checks = None,
    rounds: _Rounds = None,
    implementers: Annotated[
        list[str] | None,
        Option("--implementer", metavar="LINK", help="Give 2 to 8. Default: opus, sol and sonnet."),
    ] = None,
    implementer_effort: _Effort = None,
    tournament_reviewer: _Link = None,
    tournament_reviewer_effort: _Effort = None,
    effort: _Effort = None,
    budget: _Budget = None,
    routes: options.RoutesOption = None,
    include: options.IncludeOption = None,
    no_sandbox: options.NoSandboxOption = False,
    background: options.BackgroundOption = False,
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Have several implementers take one plan, and rank their work."""
    from harness.cli.pairing import begin
    from harness.pair.tournament import MOST_ENTRANTS

    if not 2 <= len(links := implementers or ["opus", "sol", "sonnet"]) <= MOST_ENTRANTS:
        raise ConfigError(f"give --implementer 2 to {MOST_ENTRANTS} times")
    picks = {f"implementer/{n}": (link, implementer_effort) for n, link in enumerate(links, 1)}
    begin(
        "tournament",
        {**picks, "tournament-reviewer": (tournament_reviewer, tournament_reviewer_effort)},
        context.params,
    )


def _begin(
    workflow: Literal["plan", "implement", "quick", "review"], typed: Mapping[str, Any], *roles: str
) -> NoReturn:
    from harness.cli.pairing import begin

    flags = {role: role.replace("-", "_") for role in roles}
    begin(workflow, {role: (typed[flag], typed[f"{flag}_effort"]) for role, flag in flags.items()}, typed)
