"""Turning a pair command's options into the `PairRequest` that is stored with its run."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from harness.cli.pair_options import ROUNDS, PairOptions, RoleFlags
from harness.config import MAX_FILE_BYTES, read_text, suggest
from harness.errors import ConfigError
from harness.ledger import defaults, plans
from harness.ledger.store import Ledger
from harness.pair.request import PairRequest, Workflow
from harness.pair.selection import choose_chain
from harness.routing.table import load_table
from harness.text import one_line, say
from harness.workspace.env_file import read_environment

_SLOT_NAME = re.compile(r"[\w.-]{1,64}")
_MAX_GOAL_SHOWN = 200

_PlansBySlot = Mapping[str, plans.StoredPlan]


def build_request(
    workflow: Workflow,
    roles: Mapping[str, RoleFlags],
    options: PairOptions,
    *,
    checkout: Path,
    routes: Path,
    ledger_folder: Path,
) -> PairRequest:
    """Choose each role's chain, and read the goal or the plan. `roles` are those that take part."""
    table = load_table(routes, read_environment())
    with Ledger(ledger_folder) as ledger:
        role_defaults = ledger.database.call(defaults.by_role)
        latest_plans = ledger.database.call(plans.of_repository, str(checkout))
        approved_plans = ledger.database.call(plans.of_repository, str(checkout), approved=True)
    chains = {
        role: choose_chain(
            role, link=flags.link, effort=flags.effort or options.effort, defaults=role_defaults, table=table
        )
        for role, flags in roles.items()
    }
    makes_a_plan = "planner" in roles
    goal = _read_goal(options.goal or options.focus)
    if makes_a_plan and not goal:
        raise ConfigError("give a goal, or - to read it from stdin")

    request = PairRequest(
        workflow=workflow,
        routes=routes,
        chains=chains,
        goal=goal,
        slot=options.slot,
        rounds=options.rounds or ROUNDS,
        checks=options.checks or [],
        include=options.include or [],
        base=options.base,
        review_only=options.review_only,
        isolated=options.isolated,
        sandboxed=not options.no_sandbox,
    )
    if options.wait is not None:
        request.wait_minutes = options.wait
    if not _SLOT_NAME.fullmatch(request.slot):
        raise ConfigError("--slot takes letters, digits and . _ -")
    if workflow == "review" or makes_a_plan:
        return request
    if options.plan_file:
        request.plan = _read_plan_file(options.plan_file)
    else:
        request.plan = _stored_plan(request, latest_plans=latest_plans, approved_plans=approved_plans)
    return request


def _read_goal(argument: str | None) -> str:
    """Return the goal from its argument, or from stdin if that is `-`. Text that is not UTF-8 is refused."""
    raw = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if argument == "-" else os.fsencode(argument or "")
    if len(raw) > MAX_FILE_BYTES:
        raise ConfigError(f"the goal is over the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        return raw.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError as error:
        raise ConfigError("the goal is not UTF-8 text") from error


def _read_plan_file(file: str) -> str:
    text = read_text(Path(file).expanduser())
    if not text.strip():
        raise ConfigError(f"{file} is empty")
    return text


def _stored_plan(request: PairRequest, *, latest_plans: _PlansBySlot, approved_plans: _PlansBySlot) -> str:
    """Return the text of the plan in the request's slot.

    That is the latest plan, if it was approved or is itself to be reviewed. Otherwise it is the last one
    that was approved. Only `--review-only` may go on with a plan that never was.
    """
    slot = request.slot
    latest = latest_plans.get(slot)
    if not latest:
        problem = f"this repository has no plan in the slot {slot!r}"
        if latest_plans:
            raise ConfigError(f"{problem}; {suggest(slot, latest_plans)}")
        raise ConfigError(f"{problem}: make one with harness plan, or give --plan FILE")
    if latest.verdict == "approve" or request.workflow == "plan":
        return latest.text
    if approved := approved_plans.get(slot):
        goal = approved.text.removeprefix("## Goal").partition("\n## ")[0]
        say(
            f"the latest plan in {slot!r} was not approved, so this is the one approved in run "
            f"{approved.run_id}: {one_line(goal, _MAX_GOAL_SHOWN)}"
        )
        return approved.text
    if request.review_only:
        return latest.text
    raise ConfigError(f"the plan in {slot!r} was not approved: plan again, or give your own with --plan")
