"""Setting up a research run, and starting its lanes."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import structlog

from harness.adapters.clis.workplace import Host
from harness.errors import LedgerError
from harness.ledger.accounts import Book
from harness.ledger.journal import Journal
from harness.ledger.repository import File, write_files
from harness.ledger.runs import Opening
from harness.ledger.store import Ledger
from harness.process.sandbox import NO_SANDBOX, Sandbox, choose_sandbox
from harness.reports.progress import Progress, showing
from harness.research.baseline import establish_baseline
from harness.research.briefs import Briefs
from harness.research.evaluation import Evaluator
from harness.research.lanes import Lanes
from harness.research.loop import Loop
from harness.research.roles import Roles
from harness.research.task import Task
from harness.research.toolchain import Toolchain, find_toolchain
from harness.research.turns import Schedule
from harness.routing.connect import connect
from harness.routing.table import RouteTable
from harness.session import Outcome, run_session
from harness.spend.gate import Gate
from harness.spend.money import dollars


@dataclass(frozen=True)
class Plan:
    task: Task
    roles: Roles
    table: RouteTable
    book: Book
    budget: int
    schedule: Schedule
    sandboxed: bool


async def run_research(plan: Plan, ledger_folder: Path) -> Outcome:
    toolchain = find_toolchain(plan.task, ledger_folder)
    sandbox = await choose_sandbox(toolchain.readable) if plan.sandboxed else NO_SANDBOX
    settings = {**asdict(plan.schedule), "direction": plan.task.settings.direction, "sandbox": sandbox.name}
    opening = Opening("research", str(plan.task.folder), plan.budget, plan.book, settings)
    return await run_session(ledger_folder, opening, partial(_search, plan, toolchain, sandbox))


async def _search(plan: Plan, toolchain: Toolchain, sandbox: Sandbox, ledger: Ledger, gate: Gate) -> str:
    task, run_id, journal = plan.task, gate.run_id, Journal(ledger.database, gate.run_id)
    _keep_copies(plan, ledger.run_folder(run_id))
    facts = {"task": str(task.folder), "cap": dollars(plan.budget), "sandbox": sandbox.name}
    structlog.get_logger().info("started", id=run_id, **facts)
    evaluator, host = (
        Evaluator(task, toolchain, sandbox, journal),
        Host([task.folder, ledger.folder], sandbox),
    )
    progress, briefs = Progress(run_id, plan.book == "rehearsal"), Briefs(task, toolchain)
    async with showing(progress, gate), connect(plan.table, plan.roles.in_order, gate, host) as dispatcher:
        standings = await establish_baseline(task, plan.book, run_id, evaluator, ledger)
        progress.baseline = progress.best = standings.baseline.score
        loop = Loop(task, plan.roles, briefs, dispatcher, evaluator, standings, journal, ledger)
        return await Lanes(loop, gate, plan.schedule, progress).run()


def _keep_copies(plan: Plan, folder: Path) -> None:
    contracts = {f"{contract.role}.md": File(contract.text.encode()) for contract in plan.roles.in_order}
    try:
        write_files(folder / "task", {**plan.task.public, **plan.task.hidden})
        write_files(folder / "agents", contracts)
        write_files(folder, {"routes.toml": File(plan.table.text.encode())})
    except OSError as error:
        raise LedgerError(f"the ledger cannot be written: {error}") from error
