"""Setting up a research run, and starting its lanes."""

import os
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from harness.events.stream import inform, note, warn
from harness.files import File
from harness.ledger import candidates
from harness.ledger.accounts import RunMode
from harness.ledger.runs import NewRun, RunRow
from harness.reports.progress import live_panel
from harness.research.evaluation.costly_steps import CostlySteps
from harness.research.evaluation.pipeline import EvaluationPipeline
from harness.research.evaluation.placement import open_evaluator, steps_here
from harness.research.lanes import Lanes
from harness.research.limits import SearchLimits
from harness.research.loop import Loop
from harness.research.prompts.briefs import Briefs
from harness.research.roles import Roles
from harness.research.search.advisers import Advisers
from harness.research.search.baseline import Baseline
from harness.research.search.confirmation import Confirmation
from harness.research.search.proposer import Proposer
from harness.research.search.selection import WorkSelector
from harness.research.search.stop_rules import StopRules
from harness.research.task.model import Task
from harness.routing.connect import connect
from harness.routing.table import RouteTable
from harness.runtime.context import RunContext
from harness.runtime.notices import Notices
from harness.runtime.workflow import Outcome, run_workflow
from harness.workspace.host import SandboxHost
from harness.workspace.snapshot import describe_left_out


@dataclass(frozen=True)
class RunConfig:
    task: Task
    roles: Roles
    table: RouteTable
    book: RunMode
    budget: int
    limits: SearchLimits
    sandboxed: bool
    cluster: str | None
    notices: Notices
    schedule_id: int | None = None
    resumes: RunRow | None = None
    heeds_signals: bool = True


async def run_research(plan: RunConfig, ledger_folder: Path) -> Outcome[str]:
    task = plan.task
    here = await steps_here(task, ledger_folder, plan.sandboxed, plan.cluster)
    settings = asdict(plan.limits) | {"direction": task.settings.direction, "sandbox": here.sandbox.name}
    settings["cluster"] = plan.cluster
    settings["routes"] = plan.resumes.settings["routes"] if plan.resumes else str(plan.table.source)
    settings["python"] = os.environ.get("HARNESS_PYTHON") and here.toolchain.python
    settings |= {"scorer": task.scorer, "format": task.origin.tool if task.origin else "harness"}
    settings["options"] = task.options.model_dump()
    settings["secrets_left_out"] = (
        plan.resumes.settings.get("secrets_left_out", False) if plan.resumes else True
    )
    resumes = plan.resumes.id if plan.resumes else None
    new_run = NewRun(
        "research", str(task.folder), plan.budget, plan.book, settings, plan.schedule_id, resumes
    )
    outcome = await run_workflow(
        ledger_folder,
        new_run,
        partial(_search, plan, here),
        end_reason=str,
        copies=_copies(plan),
        heeds_signals=plan.heeds_signals,
    )
    await plan.notices.flush()
    return outcome


async def _search(plan: RunConfig, here: EvaluationPipeline, run: RunContext) -> str:
    task = plan.task
    run_id = run.id
    ledger = run.ledger
    facts = {"task": str(task.folder), "sandbox": here.sandbox.name}
    inform("resumed" if plan.resumes else "started", id=run_id, **facts, cluster=plan.cluster)
    if task.left_out:
        warn("left out", detail=describe_left_out(task.left_out))
    if task.origin and task.origin.products:
        inform("left out, as that tool's own output", detail=", ".join(task.origin.products))
    if task.ignored:
        inform("ignored by git, so for the steps alone", detail=", ".join(task.ignored))
    steps = task.settings.costly if plan.book == "real" else {}
    if task.settings.costly and not steps:
        inform("costly steps cost real money, so a rehearsal leaves them out")
    host = SandboxHost([*task.private, ledger.folder], here.sandbox)
    costly = CostlySteps(task, steps, here, run, plan.notices)
    briefs = Briefs(task, here.toolchain)
    async with (
        live_panel(run.events, run.gate, run.id, plan.book == "rehearsal"),
        connect(
            run, plan.table, host, probed=plan.roles.taking_part, optional=plan.roles.others
        ) as dispatcher,
        open_evaluator(here, plan.cluster, run) as evaluator,
    ):
        leaderboard = await Baseline(
            task, plan.book, run_id, evaluator, ledger, here.sandbox.name
        ).establish()
        made = await ledger.database.transact(candidates.made_in, run_id)
        roles = plan.roles.keeping(dispatcher.is_set_up)
        note("roles", taking_part=[contract.role for contract in roles.taking_part])
        counsel = Advisers(roles.advisers, dispatcher, ledger.database, plan.book, str(task.folder))
        selector = WorkSelector(task, roles, briefs, leaderboard, counsel, ledger, plan.limits.width)
        await counsel.recall(run_id)
        await selector.recall(made)
        proposer = Proposer(task, roles, briefs, selector, dispatcher, evaluator, run)
        stages = (selector, proposer, Confirmation(task, evaluator, leaderboard), costly)
        loop = Loop(task, roles, briefs, dispatcher, evaluator, leaderboard, *stages, run)
        turns = StopRules(plan.limits, made, plan.resumes.seconds if plan.resumes else 0)
        return await Lanes(loop, run, turns, plan.notices).run(plan.limits.width, made)


def _copies(plan: RunConfig) -> dict[str, File]:
    """A resume adds only what is new, so that a second crash cannot damage what the first left whole."""
    task = plan.task
    earlier = plan.resumes
    table = File(plan.table.text.encode())
    if earlier:
        return task.as_copy(f"task-{task.scorer}") if earlier.settings["scorer"] != task.scorer else {}
    contracts = {
        f"agents/{contract.role}.md": File(contract.text.encode()) for contract in plan.roles.taking_part
    }
    return task.as_copy("task") | contracts | {"routes.toml": table}
