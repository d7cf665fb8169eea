"""The pair commands: `harness plan`, `implement`, `quick`, `review` and `tournament`.

Each names the options that it takes and the roles that take part. `pair_run.py` does the rest.
"""

from typing import NoReturn

from typer import Context

from harness.cli.pair_options import PairOptions, RoleFlags, takes_options
from harness.errors import ConfigError

_PLANNING_ROLE_OPTIONS = ("planner", "planner_effort", "plan_reviewer", "plan_reviewer_effort")
_IMPLEMENTING_ROLE_OPTIONS = (
    "implementer",
    "implementer_effort",
    "implementation_reviewer",
    "implementation_reviewer_effort",
)
_ALLOWED_WITH_RESUME = ("resume", "budget", "rounds", "wait", "background", "as_json", "ledger")
_DEFAULT_ENTRANTS = ("opus", "sol", "sonnet")


@takes_options("goal", "slot", "review_only", "plan_file", "rounds", *_PLANNING_ROLE_OPTIONS)
def plan(options: PairOptions) -> None:
    """Draft a plan for this repository, and have it reviewed."""
    if options.plan_file and not options.review_only:
        raise ConfigError("--plan goes with --review-only")
    from harness.cli.pair_run import start_pair_run

    if options.review_only:
        roles = options.flags_of("plan-reviewer")
    else:
        roles = options.flags_of("planner", "plan-reviewer")
    start_pair_run("plan", roles, options)


@takes_options(
    "slot", "plan_file", "checks", "isolated", "resume", "review_only", "rounds", *_IMPLEMENTING_ROLE_OPTIONS
)
def implement(options: PairOptions, context: Context) -> None:
    """Carry out a stored plan: implement, check, review and fix."""
    from harness.cli.pair_run import start_pair_run

    if options.resume:
        _resume_implementation(options, context)
    if options.review_only:
        roles = options.flags_of("implementation-reviewer")
    else:
        roles = options.flags_of("implementer", "implementation-reviewer")
    start_pair_run("implement", roles, options)


@takes_options(
    "goal",
    "slot",
    "checks",
    "isolated",
    "rounds",
    *_PLANNING_ROLE_OPTIONS,
    *_IMPLEMENTING_ROLE_OPTIONS,
    slot="quick",
)
def quick(options: PairOptions) -> None:
    """Plan and implement, in one go."""
    from harness.cli.pair_run import start_pair_run

    roles = options.flags_of("planner", "plan-reviewer", "implementer", "implementation-reviewer")
    start_pair_run("quick", roles, options)


@takes_options(
    "focus",
    "base",
    "adversarial",
    "code_reviewer",
    "code_reviewer_effort",
    "adversarial_reviewer",
    "adversarial_reviewer_effort",
)
def review(options: PairOptions) -> None:
    """Review the working tree, or a branch."""
    from harness.cli.pair_run import start_pair_run

    is_adversarial = options.adversarial or options.adversarial_reviewer
    role = "adversarial-reviewer" if is_adversarial else "code-reviewer"
    start_pair_run("review", options.flags_of(role), options)


@takes_options(
    "slot",
    "plan_file",
    "checks",
    "rounds",
    "entrants",
    "implementer_effort",
    "tournament_reviewer",
    "tournament_reviewer_effort",
)
def tournament(options: PairOptions) -> None:
    """Have several implementers take one plan, and rank their work."""
    from harness.cli.pair_run import start_pair_run
    from harness.pair.tournament import MAX_ENTRANTS, MIN_ENTRANTS

    links = options.entrants or _DEFAULT_ENTRANTS
    if not MIN_ENTRANTS <= len(links) <= MAX_ENTRANTS:
        raise ConfigError(f"give --implementer {MIN_ENTRANTS} to {MAX_ENTRANTS} times")
    entrants = {
        f"implementer/{number}": RoleFlags(link, options.implementer_effort)
        for number, link in enumerate(links, 1)
    }
    start_pair_run("tournament", entrants | options.flags_of("tournament-reviewer"), options)


def _resume_implementation(options: PairOptions, context: Context) -> NoReturn:
    """Resume the latest `implement` or `quick` run here, and refuse any option that it would ignore."""
    from harness.cli.pair_run import resume_pair_run

    for parameter in context.command.params:
        name = str(parameter.name)
        is_given = getattr(options, name) not in (parameter.default, [])
        if is_given and name not in _ALLOWED_WITH_RESUME:
            raise ConfigError(f"a resumed run keeps its own settings, so it cannot take {parameter.opts[0]}")
    resume_pair_run(
        run_id=None,
        budget=options.budget,
        rounds=options.rounds,
        wait=options.wait,
        background=options.background,
        as_json=options.as_json,
        ledger=options.ledger,
        workflows=("implement", "quick"),
    )
