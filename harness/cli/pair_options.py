"""The options of the pair commands, each declared once, and the decorator that gives them to a command."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Option

from harness.cli.option_groups import Command, option_group
from harness.cli.options import (
    BackgroundOption,
    IncludeOption,
    JsonOption,
    LedgerOption,
    NoSandboxOption,
    RoutesOption,
    wait_option,
)
from harness.times import PAIR_WAIT_MINUTES

PAIR_BUDGET = "20"
"""The default cap of a pair command, in US dollars."""
ROUNDS = 3
"""The default number of tries that a planner or an implementer gets."""
MAX_ROUNDS = 20

_LinkOption = Annotated[
    str | None, Option(metavar="LINK", help="provider:model, or opus, sonnet, haiku, sol or flash.")
]
_EffortOption = Annotated[
    str | None, Option(metavar="LEVEL", help="none, minimal, low, medium, high, xhigh or max.")
]

_SHARED_OPTIONS = (
    "effort",
    "budget",
    "wait",
    "routes",
    "include",
    "no_sandbox",
    "background",
    "as_json",
    "ledger",
)


@dataclass(frozen=True)
class RoleFlags:
    """The link and the effort that one role's own flags give."""

    link: str | None
    effort: str | None


@dataclass(frozen=True, kw_only=True)
class PairOptions:
    """What the user gave to a pair command. An option that the command does not take has its default."""

    goal: Annotated[str | None, Argument(help="What is wanted. With -, it is read from stdin.")] = None
    focus: Annotated[str | None, Argument(metavar="[FOCUS]", help="What to look at most.")] = None
    slot: Annotated[str, Option(metavar="NAME", help="Where this repository's plan is kept.")] = "default"
    plan_file: Annotated[
        str | None, Option("--plan", metavar="FILE", help="Your own plan, in place of the slot's.")
    ] = None
    checks: Annotated[
        list[str] | None, Option("--check", metavar="COMMAND", help="It must exit 0. Repeatable.")
    ] = None
    rounds: Annotated[
        int | None, Option(min=1, max=MAX_ROUNDS, metavar="N", help=f"At most. Default: {ROUNDS}.")
    ] = None
    isolated: Annotated[
        bool, Option("--isolated", help="Leave the result in a separate tree, and not in yours.")
    ] = False
    resume: Annotated[bool, Option("--resume", help="Carry on the latest run here that stopped.")] = False
    review_only: Annotated[bool, Option("--review-only", help="Review what is there, once.")] = False
    base: Annotated[
        str | None, Option(metavar="REF", help="All since this branch left REF. Default: HEAD.")
    ] = None
    adversarial: Annotated[bool, Option("--adversarial", help="Challenge the design too.")] = False

    planner: _LinkOption = None
    planner_effort: _EffortOption = None
    plan_reviewer: _LinkOption = None
    plan_reviewer_effort: _EffortOption = None
    implementer: _LinkOption = None
    entrants: Annotated[
        list[str] | None,
        Option("--implementer", metavar="LINK", help="Give 2 to 8. Default: opus, sol and sonnet."),
    ] = None
    implementer_effort: _EffortOption = None
    implementation_reviewer: _LinkOption = None
    implementation_reviewer_effort: _EffortOption = None
    code_reviewer: _LinkOption = None
    code_reviewer_effort: _EffortOption = None
    adversarial_reviewer: _LinkOption = None
    adversarial_reviewer_effort: _EffortOption = None
    tournament_reviewer: _LinkOption = None
    tournament_reviewer_effort: _EffortOption = None

    effort: _EffortOption = None
    budget: Annotated[str | None, Option(metavar="USD", help=f"The cap. Default: {PAIR_BUDGET}.")] = None
    wait: Annotated[float | None, wait_option(str(PAIR_WAIT_MINUTES))] = None
    routes: RoutesOption = None
    include: IncludeOption = None
    no_sandbox: NoSandboxOption = False
    background: BackgroundOption = False
    as_json: JsonOption = False
    ledger: LedgerOption = None

    def flags_of(self, *roles: str) -> dict[str, RoleFlags]:
        """The flags of each of these roles."""
        flags = {
            "planner": RoleFlags(self.planner, self.planner_effort),
            "plan-reviewer": RoleFlags(self.plan_reviewer, self.plan_reviewer_effort),
            "implementer": RoleFlags(self.implementer, self.implementer_effort),
            "implementation-reviewer": RoleFlags(
                self.implementation_reviewer, self.implementation_reviewer_effort
            ),
            "code-reviewer": RoleFlags(self.code_reviewer, self.code_reviewer_effort),
            "adversarial-reviewer": RoleFlags(self.adversarial_reviewer, self.adversarial_reviewer_effort),
            "tournament-reviewer": RoleFlags(self.tournament_reviewer, self.tournament_reviewer_effort),
        }
        return {role: flags[role] for role in roles}


def takes_options(*names: str, **defaults: object) -> Callable[[Command], Command]:
    """Give a command the named fields of `PairOptions`, followed by those that every pair command has."""
    return option_group("options", *names, *_SHARED_OPTIONS, **defaults)
