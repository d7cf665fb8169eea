"""Setting up a command on a repository, and running its workflow."""

import asyncio
import os
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.contracts.envelopes.pair import CodeReview
from harness.errors import ConfigError, UnavailableError
from harness.events.stream import warn
from harness.ledger.journal import StepKind
from harness.ledger.runs import NewRun
from harness.pair.briefs import diff_section, unseen_section
from harness.pair.checkout import UserCheckout, local_changes
from harness.pair.context import PairContext, RepoSnapshot
from harness.pair.delivery import START
from harness.pair.implement import implement, review_what_is_there
from harness.pair.plan import make_plan, review_plan
from harness.pair.request import PairRequest
from harness.pair.tournament import hold_tournament
from harness.paths import folders_named
from harness.routing.connect import connect
from harness.routing.policies import load_contracts
from harness.routing.table import load_table
from harness.runtime.context import RunContext
from harness.runtime.workflow import Outcome, run_workflow
from harness.sandbox.sandbox import NO_SANDBOX
from harness.text import one_line
from harness.workspace.host import SandboxHost
from harness.workspace.listing import Listing, list_folder
from harness.workspace.snapshot import (
    REPOSITORY_LIMIT,
    SecretFilter,
    Snapshot,
    describe_left_out,
    read_repository,
)
from harness.workspace.toolchain import repository_toolchain


@dataclass(frozen=True)
class PairResult:
    outcome: Outcome[str]
    result: dict[str, Any]


async def run_pair(
    request: PairRequest, tree: UserCheckout, budget: int, ledger_folder: Path, resumes: str | None = None
) -> PairResult:
    table = load_table(request.routes, os.environ, every_provider=True, chains=request.chains)
    if variable := table.key_in(request.model_dump_json().encode()):
        raise ConfigError(f"what you gave holds the value of {variable}, so it was not sent")
    contracts = {}
    for name in request.chains:
        alone = replace(table, routes={(role := name.partition("/")[0]): table.routes[name]})
        contracts[name] = replace(load_contracts(alone, folders_named("agents"))[role], role=name)
    secrets = SecretFilter(table.keys, request.include)
    host = SandboxHost([ledger_folder], None if request.sandboxed else NO_SANDBOX, secrets)
    result: dict[str, Any] = {}
    if request.checks:
        try:
            await host.working_sandbox()
        except UnavailableError as error:
            raise ConfigError(str(error)) from error

    async def work(run: RunContext) -> str:
        listing = await asyncio.to_thread(list_folder, tree.root, REPOSITORY_LIMIT, [ledger_folder])
        snapshot = await asyncio.to_thread(read_repository, listing, secrets, bool(request.checks))
        if snapshot.left_out:
            warn("left out", detail=describe_left_out(snapshot.left_out))
        start = await run.journal.step(
            StepKind.SNAPSHOT,
            START,
            (),
            RepoSnapshot,
            lambda: _record_start(request, listing, snapshot, secrets, run),
        )
        result.update(dirty_before=start.dirty, not_reviewed=start.unseen, left_out=snapshot.left_out)
        async with (
            connect(run, table, host, probed=list(contracts.values())) as dispatcher,
            AsyncExitStack() as cleanup,
        ):
            bench = PairContext(
                request=request,
                tree=tree,
                table=table,
                contracts=contracts,
                dispatcher=dispatcher,
                run=run,
                host=host,
                toolchain=repository_toolchain(listing, request.checks, host),
                snapshot=snapshot,
                start=start,
                files=run.ledger.repository.read(start.commit),
                cleanup=cleanup,
                result=result,
            )
            await _follow(bench)
        return str(result["verdict"])

    settings = {"request": request.model_dump(mode="json")} | (
        {} if request.sandboxed else {"sandbox": "none"}
    )
    new_run = NewRun("pair", str(tree.root), budget, settings=settings, resumes=resumes)
    return PairResult(await run_workflow(ledger_folder, new_run, work, end_reason=str), result)


async def _record_start(
    request: PairRequest, listing: Listing, snapshot: Snapshot, secrets: SecretFilter, run: RunContext
) -> RepoSnapshot:
    changes = await asyncio.to_thread(local_changes, listing, snapshot, secrets, request.base)
    judged = request.workflow == "review" or (request.workflow == "implement" and request.review_only)
    if judged and not (changes.names or changes.unseen):
        raise ConfigError(f"there is nothing to review: no file differs from {request.base or 'HEAD'}")
    if judged and not set(changes.names) - set(changes.unseen):
        unseen = one_line(", ".join(changes.unseen))
        raise ConfigError(f"there is nothing to review but {unseen}, which is secret or is not text")
    name = f"{run.id}-{START}"
    return RepoSnapshot(
        commit=await run.ledger.repository.commit(name, None, snapshot.files, "As it was found"),
        dirty=changes.names,
        patch=changes.patch if judged else "",
        unseen=changes.unseen if judged else [],
        withheld=sorted(listing.files.keys() - snapshot.files),
    )


async def _follow(bench: PairContext) -> None:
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
