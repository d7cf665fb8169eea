"""Setting up a research run, and starting its lanes."""

import os
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from harness.bounds import Bounds
from harness.files import File
from harness.ledger import candidates
from harness.ledger.accounts import Book
from harness.ledger.candidates import Fate
from harness.ledger.journal import Journal
from harness.ledger.runs import Opening, Run
from harness.log import log
from harness.notices import Notices
from harness.reports.progress import Progress, showing
from harness.research.baseline import Baseline
from harness.research.briefs import Briefs
from harness.research.choosing import Chooser
from harness.research.confirmation import Confirmation
from harness.research.costly import CostlySteps
from harness.research.counsel import Counsel
from harness.research.lanes import Lanes
from harness.research.loop import Loop
from harness.research.placing import open_evaluator, steps_here
from harness.research.proposing import Proposer
from harness.research.roles import Roles
from harness.research.steps import Steps
from harness.research.task import Task
from harness.research.turns import Turns
from harness.routing.connect import connect
from harness.routing.table import RouteTable
from harness.session import Outcome, run_session
from harness.spend.gate import Gate
from harness.workspace.host import Host
from harness.workspace.snapshot import describe_left_out


@dataclass(frozen=True)
class RunPlan:
    task: Task
    roles: Roles
    table: RouteTable
    book: Book
    budget: int
    bounds: Bounds
    sandboxed: bool
    cluster: str | None
    notices: Notices
    schedule_id: int | None = None
    resumes: Run | None = None
    heeds_signals: bool = True


async def run_research(plan: RunPlan, ledger_folder: Path) -> Outcome:
    task = plan.task
    here = await steps_here(task, ledger_folder, plan.sandboxed, plan.cluster)
    settings = asdict(plan.bounds) | {"direction": task.settings.direction, "sandbox": here.sandbox.name}
    settings["cluster"] = plan.cluster
    settings["routes"] = plan.resumes.settings["routes"] if plan.resumes else str(plan.table.source)
    settings["python"] = os.environ.get("HARNESS_PYTHON") and here.toolchain.python
    settings |= {"scorer": task.scorer, "format": task.origin.tool if task.origin else "harness"}
    settings["options"] = task.options.model_dump()
    settings["secrets_left_out"] = (
        plan.resumes.settings.get("secrets_left_out", False) if plan.resumes else True
    )
    resumes = plan.resumes.id if plan.resumes else None
    opening = Opening(
        "research", str(task.folder), plan.budget, plan.book, settings, plan.schedule_id, resumes
    )
    outcome = await run_session(
        ledger_folder,
        opening,
        partial(_search, plan, here),
        copies=_copies(plan),
        heeds_signals=plan.heeds_signals,
    )
    await plan.notices.flush()
    return outcome


async def _search(plan: RunPlan, here: Steps, gate: Gate) -> str:
    task, run_id, ledger, journal = plan.task, gate.run_id, gate.ledger, Journal(gate.database, gate.run_id)
    facts = {"task": str(task.folder), "sandbox": here.sandbox.name}
    log.info("resumed" if plan.resumes else "started", id=run_id, **facts, cluster=plan.cluster)
    if task.left_out:
        log.warning("left out", detail=describe_left_out(task.left_out))
    if task.origin and task.origin.products:
        log.info("left out, as that tool's own output", detail=", ".join(task.origin.products))
    if task.ignored:
        log.info("ignored by git, so for the steps alone", detail=", ".join(task.ignored))
    steps = task.settings.costly if plan.book == "real" else {}
    if task.settings.costly and not steps:
        log.info("costly steps cost real money, so a rehearsal leaves them out")
    host = Host([*task.private, ledger.folder], here.sandbox)
    costly = CostlySteps(task, steps, here, gate, journal, plan.notices)
    progress, briefs = Progress(run_id, plan.book == "rehearsal"), Briefs(task, here.toolchain)
    async with (
        showing(progress, gate),
        connect(plan.table, plan.roles.taking_part, gate, host, plan.roles.others) as dispatcher,
        open_evaluator(here, plan.cluster, journal, gate) as evaluator,
    ):
        standings = await Baseline(task, plan.book, run_id, evaluator, ledger, here.sandbox.name).establish()
        made = await ledger.database.transact(candidates.made_in, run_id)
        progress.baseline, progress.best = standings.baseline.score, standings.best.score
        progress.fates.update(record.status for record in made if record.status != Fate.UNFINISHED)
        roles = plan.roles.keeping(dispatcher.is_set_up)
        log.debug("roles", taking_part=[contract.role for contract in roles.taking_part])
        counsel = Counsel(roles.advisers, dispatcher, ledger.database, plan.book, str(task.folder))
        chooser = Chooser(task, roles, briefs, standings, counsel, ledger, plan.bounds.width)
        await counsel.recall(run_id)
        await chooser.recall(made)
        proposer = Proposer(task, roles, briefs, chooser, dispatcher, evaluator, journal, gate)
        stages = (chooser, proposer, Confirmation(task, evaluator, standings), costly)
        loop = Loop(task, roles, briefs, dispatcher, evaluator, standings, *stages, journal, gate)
        turns = Turns(plan.bounds, made, plan.resumes.seconds if plan.resumes else 0)
        return await Lanes(loop, gate, turns, progress, plan.notices).run(plan.bounds.width, made)


def _copies(plan: RunPlan) -> dict[str, File]:
    """A resume adds only what is new, so that a second crash cannot damage what the first left whole."""
    task, earlier, table = plan.task, plan.resumes, File(plan.table.text.encode())
    if earlier:
        return task.as_copy(f"task-{task.scorer}") if earlier.settings["scorer"] != task.scorer else {}
    contracts = {
        f"agents/{contract.role}.md": File(contract.text.encode()) for contract in plan.roles.taking_part
    }
    return task.as_copy("task") | contracts | {"routes.toml": table}
