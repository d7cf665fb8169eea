"""Running a pair command: check the request, read the repository, and start the workflow that it names."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.agent.agent import Agent
from harness.contracts.contract import Contract
from harness.errors import ConfigError, UnavailableError
from harness.events.stream import warn
from harness.ledger.runs import NewRun
from harness.pair.call_summary import summarise_calls
from harness.pair.context import PairContext
from harness.pair.implement import implement
from harness.pair.plan import make_plan, review_plan
from harness.pair.request import PairRequest, role_of
from harness.pair.result import PairResult, WorkflowResult
from harness.pair.review import review_code, review_local_implementation
from harness.pair.start import record_start
from harness.pair.tournament import run_tournament
from harness.paths import folders_named
from harness.routing.connect import connect
from harness.routing.policies import load_contracts
from harness.routing.table import RouteTable, load_table
from harness.runtime.context import RunContext
from harness.runtime.workflow import Outcome, run_workflow
from harness.sandbox.sandbox import NO_SANDBOX
from harness.spend.money import decimal_string
from harness.workspace.env_file import read_environment
from harness.workspace.host import SandboxHost
from harness.workspace.listing import list_folder
from harness.workspace.secret_filter import SecretFilter, describe_left_out
from harness.workspace.snapshot import REPOSITORY_LIMIT, read_repository
from harness.workspace.toolchain import repository_toolchain

# The roles that take part share the budget, but a call may have a third of it however many they are.
_MOST_SHARES = 3


@dataclass(frozen=True, kw_only=True)
class FinishedPairRun:
    """A pair run that has ended, whether or not it completed."""

    outcome: Outcome[str]
    result: PairResult


async def run_pair(
    request: PairRequest,
    checkout: Path,
    *,
    budget: int,
    ledger_folder: Path,
    resumes: str | None = None,
) -> FinishedPairRun:
    """Run the request's workflow on `checkout`. `resumes` is the id of a stopped run to carry on."""
    table = load_table(request.routes, read_environment(), every_provider=True, chains=request.chains)
    if variable := table.key_in(request.model_dump_json().encode()):
        raise ConfigError(f"what you gave holds the value of {variable}, so it was not sent")
    contracts = {name: _load_contract(name, table) for name in request.chains}
    secrets = SecretFilter(table.keys, request.include)
    host = SandboxHost([ledger_folder], None if request.sandboxed else NO_SANDBOX, secrets)
    if request.checks:
        await _require_sandbox(host)
    result = WorkflowResult()
    calls_in_budget = min(len(contracts), _MOST_SHARES)

    async def work(run: RunContext) -> str:
        listing = await asyncio.to_thread(list_folder, checkout, REPOSITORY_LIMIT, [ledger_folder])
        snapshot = await asyncio.to_thread(read_repository, listing, secrets, bool(request.checks))
        if snapshot.left_out:
            warn("left out", detail=describe_left_out(snapshot.left_out))
        start = await record_start(run, request, listing=listing, snapshot=snapshot, secrets=secrets)
        result.dirty_before = start.dirty
        result.not_reviewed = start.unseen
        result.left_out = snapshot.left_out
        async with (
            connect(
                run, table, host, probed=list(contracts.values()), wait_minutes=request.wait_minutes
            ) as dispatcher,
            AsyncExitStack() as cleanup,
        ):
            context = PairContext(
                run=run,
                request=request,
                result=result,
                checkout=checkout,
                start=start,
                start_files=run.ledger.repository.read(start.commit),
                snapshot=snapshot,
                table=table,
                contracts=contracts,
                agent=Agent(
                    run=run, table=table, dispatcher=dispatcher, host=host, calls_in_budget=calls_in_budget
                ),
                host=host,
                toolchain=repository_toolchain(listing, request.checks, host),
                cleanup=cleanup,
            )
            await _run_requested_workflow(context)
        return str(result.verdict)

    new_run = NewRun("pair", str(checkout), budget, settings=_run_settings(request), resumes=resumes)
    outcome = await run_workflow(ledger_folder, new_run, work, end_reason=str)
    return FinishedPairRun(outcome=outcome, result=_final_result(outcome, result, ledger_folder))


async def _run_requested_workflow(context: PairContext) -> None:
    request = context.request
    match request.workflow:
        case "plan" if request.review_only:
            await review_plan(context, request.plan)
        case "plan":
            await make_plan(context)
        case "implement" if request.review_only:
            await review_local_implementation(context, request.plan)
        case "implement":
            checks_before = await context.run_checks_before_change()
            await implement(context, request.plan, checks_before)
        case "quick":
            # The checks come first, so that one that cannot start is refused before a plan is paid for.
            checks_before = await context.run_checks_before_change()
            plan = await make_plan(context)
            await implement(context, plan, checks_before)
        case "tournament":
            await run_tournament(context, request.plan)
        case "review":
            await review_code(context)


def _load_contract(chain_name: str, table: RouteTable) -> Contract[Any]:
    """Load a role's contract under the name of its chain, since a tournament has several of one role."""
    role = role_of(chain_name)
    one_route = replace(table, routes={role: table.routes[chain_name]})
    contract = load_contracts(one_route, folders_named("agents"))[role]
    return replace(contract, role=chain_name)


async def _require_sandbox(host: SandboxHost) -> None:
    try:
        await host.working_sandbox()
    except UnavailableError as error:
        raise ConfigError(str(error)) from error


def _run_settings(request: PairRequest) -> dict[str, object]:
    """What the ledger stores with the run. The keys are a stored format."""
    settings: dict[str, object] = {"request": request.model_dump(mode="json")}
    if not request.sandboxed:
        settings["sandbox"] = "none"
    return settings


def _final_result(outcome: Outcome[str], workflow: WorkflowResult, ledger_folder: Path) -> PairResult:
    summary = outcome.summary
    return PairResult(
        run_id=summary.run.id,
        status=summary.run.status,
        workflow=workflow,
        budget_usd=decimal_string(summary.cap.limit),
        spent_usd=decimal_string(summary.cap.spent),
        calls=summarise_calls(ledger_folder, summary.run.id),
        error=str(outcome.stop) if outcome.stop else None,
    )
