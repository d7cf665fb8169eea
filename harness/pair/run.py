"""Setting up a command on a repository, and running its workflow."""

import asyncio
import os
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.adapters.clis.workplace import Host
from harness.contracts.pair_envelopes import CodeReview
from harness.errors import ConfigError, UnavailableError
from harness.ledger.journal import Journal
from harness.ledger.runs import Opening
from harness.pair.bench import Bench, Start
from harness.pair.briefs import diff_section, unseen_section
from harness.pair.checks import tools_for
from harness.pair.delivery import START
from harness.pair.implementing import implement, review_what_is_there
from harness.pair.planning import make_plan, review_plan
from harness.pair.request import Request
from harness.pair.tournament import hold_tournament
from harness.pair.worktree import Worktree
from harness.paths import folders_named
from harness.process.sandbox import NO_SANDBOX
from harness.routing.connect import connect
from harness.routing.policies import load_contracts
from harness.routing.table import RouteTable, load_table
from harness.session import Outcome, run_session
from harness.spend.gate import Gate
from harness.text import one_line


@dataclass(frozen=True)
class Done:
    outcome: Outcome
    result: dict[str, Any]


async def run_pair(
    request: Request, tree: Worktree, budget: int, ledger_folder: Path, resumes: str | None = None
) -> Done:
    table = load_table(request.routes, os.environ, every_provider=True, chains=request.chains)
    if variable := table.key_in(request.model_dump_json().encode()):
        raise ConfigError(f"what you gave holds the value of {variable}, so it was not sent")
    contracts = {}
    for name in request.chains:
        alone = replace(table, routes={(role := name.partition("/")[0]): table.routes[name]})
        contracts[name] = replace(load_contracts(alone, folders_named("agents"))[role], role=name)
    host, result = Host([ledger_folder], None if request.sandboxed else NO_SANDBOX), dict[str, Any]()
    if request.checks:
        try:
            await host.working_sandbox()
        except UnavailableError as error:
            raise ConfigError(str(error)) from error

    async def work(gate: Gate) -> str:
        start = await Journal(gate.database, gate.run_id).step(
            START, (), Start, lambda: _record_start(request, tree, table, gate)
        )
        files, tools = gate.ledger.repository.read(start.commit), tools_for(tree, request.checks, host)
        result.update(dirty_before=start.dirty, not_reviewed=start.unseen)
        async with (
            connect(table, list(contracts.values()), gate, host) as dispatcher,
            AsyncExitStack() as cleanup,
        ):
            bench = Bench(
                request, tree, table, contracts, dispatcher, gate, host, tools, start, files, cleanup, result
            )
            await _follow(bench)
        return str(result["verdict"])

    settings = {"request": request.model_dump(mode="json")} | (
        {} if request.sandboxed else {"sandbox": "none"}
    )
    opening = Opening("pair", str(tree.root), budget, settings=settings, resumes=resumes)
    return Done(await run_session(ledger_folder, opening, work), result)


async def _record_start(request: Request, tree: Worktree, table: RouteTable, gate: Gate) -> Start:
    files = await asyncio.to_thread(tree.read, table, gate.ledger.folder)
    dirty, patch, unseen = await asyncio.to_thread(tree.changes, files, request.base)
    if judged := request.workflow == "review" or (request.workflow == "implement" and request.review_only):
        if not dirty:
            raise ConfigError(f"there is nothing to review: no file differs from {request.base or 'HEAD'}")
        if not set(dirty) - set(unseen):
            raise ConfigError(
                f"nothing can be reviewed: {one_line(', '.join(unseen))} is binary, or holds a key"
            )
        if variable := table.key_in(patch.encode()):
            raise ConfigError(f"the diff holds the value of {variable}, so it was not sent")
    commit = await gate.ledger.repository.commit(f"{gate.run_id}-{START}", None, files, "As it was found")
    withheld = [name for name in tree.listed() if name not in files and (tree.root / name).exists()]
    if not judged:
        patch, unseen = "", []
    return Start(commit=commit, dirty=dirty, patch=patch, unseen=unseen, withheld=withheld)


async def _follow(bench: Bench) -> None:
    request = bench.request
    match request.workflow, request.review_only:
        case "plan", False:
            await make_plan(bench)
        case "plan", True:
            await review_plan(
                bench, request.plan, context=f"# The goal\n\n{request.goal}\n\n" * bool(request.goal)
            )
        case "implement", False:
            await implement(bench, request.plan, await bench.check_before())
        case "implement", True:
            await review_what_is_there(bench, request.plan)
        case "quick", _:
            before = await bench.check_before()
            await implement(bench, await make_plan(bench), before)
        case "tournament", _:
            await hold_tournament(bench, request.plan)
        case "review", _:
            [role] = bench.contracts
            focus = f"# What to look at most\n\n{request.goal}\n\n" if request.goal else ""
            review: CodeReview = await bench.ask(
                role,
                role,
                focus + diff_section("The change", bench.start.patch) + unseen_section(bench.start.unseen),
            )
            bench.result |= {
                "changed": bench.start.dirty,
                "verdict": review.decision,
                "review": review.model_dump(),
            }
