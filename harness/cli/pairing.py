"""From the options of a command on a repository to its request, and from its end to what is printed."""

import asyncio
import json
import os
import re
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NoReturn, get_args

import typer

from harness.cli.background import to_background
from harness.cli.options import PAIR_BUDGET, ROUNDS
from harness.config import MAX_FILE_BYTES, read_text, suggest
from harness.errors import ConfigError, TaskBusyError
from harness.ledger import accounts, defaults, plans, runs
from harness.ledger.store import Ledger
from harness.pair.checkout import UserCheckout
from harness.pair.request import PairRequest, Workflow
from harness.pair.result import closing_document, closing_page
from harness.pair.run import run_pair
from harness.pair.selection import choose
from harness.paths import find_routes, ledger_folder
from harness.reports.terminal import print_page
from harness.routing.table import load_table
from harness.schedule.background import Job
from harness.spend.money import parse_budget
from harness.text import one_line, say

Picks = Mapping[str, tuple[str | None, str | None]]
"""For each role that takes part, the link and the effort that its flags give."""
_Slots = Mapping[str, plans.StoredPlan]


def begin(workflow: Workflow, picks: Picks, typed: Mapping[str, Any]) -> NoReturn:
    """`typed` has the command's options, which go by the same names in each."""
    if typed["background"]:
        to_background(typed["ledger"], typed["as_json"])
    tree = UserCheckout.here()
    folder = ledger_folder(typed["ledger"])
    source = find_routes(typed["routes"])
    budget = parse_budget(PAIR_BUDGET if typed["budget"] is None else typed["budget"])
    table = load_table(source, os.environ)
    with Ledger(folder) as store:
        stored = store.database.call(defaults.by_role)
        slots = store.database.call(plans.of_repository, str(tree.root))
        approved = store.database.call(plans.of_repository, str(tree.root), True)
    request = PairRequest(
        workflow=workflow,
        routes=source,
        chains={
            role: choose(role, link, effort or typed["effort"], stored, table)
            for role, (link, effort) in picks.items()
        },
        goal=_goal(typed.get("goal"), needed="planner" in picks),
        slot=typed.get("slot", "default"),
        rounds=typed.get("rounds") or ROUNDS,
        checks=typed.get("checks") or [],
        include=typed["include"] or [],
        base=typed.get("base"),
        review_only=typed.get("review_only", False),
        isolated=typed.get("isolated", False),
        sandboxed=not typed["no_sandbox"],
    )
    if not re.fullmatch(r"[\w.-]{1,64}", request.slot):
        raise ConfigError("--slot takes letters, digits and . _ -")
    if workflow != "review" and "planner" not in picks:
        request.plan = _plan(request, typed["plan_file"], slots, approved)
    _see_through(request, tree, budget, folder, None, typed["as_json"])


def carry_on(
    run_id: str | None,
    budget: str | None,
    rounds: int | None,
    background: bool,
    as_json: bool,
    ledger: Path | None,
    workflows: Collection[str] = get_args(Workflow),
) -> NoReturn:
    with Ledger.existing(ledger_folder(ledger)) as store:
        call = store.database.call
        stopped = [] if run_id else call(runs.unfinished_pairs, str(UserCheckout.here().root))
        fitting = (run for run in stopped if run.settings["request"]["workflow"] in workflows)
        run = call(runs.find, run_id) if run_id else next(fitting, None)
        if not run or run.kind != "pair" or run.status == "completed":
            raise ConfigError(
                "there is no such unfinished plan, implement, quick, review or tournament to resume"
            )
        if run.status == "running":
            raise TaskBusyError(f"run {run.id} is still running")
        cap = (
            call(accounts.read_cap, accounts.run_cap_id(run.id)).limit
            if budget is None
            else parse_budget(budget)
        )
    if background:
        to_background(ledger, as_json, run.id)
    if not (job := Job(store.run_folder(run.id))).alive:
        job.forget()
    request = PairRequest.model_validate(run.settings["request"])
    request.rounds = rounds or request.rounds
    _see_through(request, UserCheckout(Path(run.task)), cap, store.folder, run.id, as_json)


def _goal(typed: str | None, needed: bool) -> str:
    raw = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if typed == "-" else os.fsencode(typed or "")
    if len(raw) > MAX_FILE_BYTES:
        raise ConfigError(f"the goal is over the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        goal = raw.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError as error:
        raise ConfigError("the goal is not UTF-8 text") from error
    if needed and not goal:
        raise ConfigError("give a goal, or - to read it from stdin")
    return goal


def _plan(request: PairRequest, file: str | None, slots: _Slots, approved: _Slots) -> str:
    if file:
        if not (text := read_text(Path(file).expanduser())).strip():
            raise ConfigError(f"{file} is empty")
        return text
    if not (stored := slots.get(request.slot)):
        others = (
            f"; {suggest(request.slot, slots)}"
            if slots
            else ": make one with harness plan, or give --plan FILE"
        )
        raise ConfigError(f"this repository has no plan in the slot {request.slot!r}{others}")
    if stored.verdict == "approve" or request.workflow == "plan":
        return stored.text
    if earlier := approved.get(request.slot):
        goal = earlier.text.removeprefix("## Goal").partition("\n## ")[0]
        say(
            f"the latest plan in {request.slot!r} was not approved, so this is the one approved in run "
            f"{earlier.run_id}: {one_line(goal, 200)}"
        )
        return earlier.text
    if request.review_only:
        return stored.text
    raise ConfigError(
        f"the plan in {request.slot!r} was not approved: plan again, or give your own with --plan"
    )


def _see_through(
    request: PairRequest, tree: UserCheckout, budget: int, ledger: Path, resumes: str | None, as_json: bool
) -> NoReturn:
    done = asyncio.run(run_pair(request, tree, budget, ledger, resumes))
    document = closing_document(done, ledger)
    stop = done.outcome.stop
    if stop:
        say(str(stop))
    if as_json:
        print(json.dumps(document))
    elif document["calls"]:
        print_page(closing_page(done, document), sys.stdout)
    raise typer.Exit(stop.exit_code if stop else 0)
