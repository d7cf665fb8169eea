"""One run from start to end: set up, search, close the books, write the report."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import structlog

from harness.errors import BudgetExhaustedError, HarnessError, InterruptError, LedgerError
from harness.ledger import runs
from harness.ledger.accounts import Book
from harness.ledger.journal import Journal
from harness.ledger.repository import File, write_files
from harness.ledger.store import Ledger
from harness.process.sandbox import NO_SANDBOX, Sandbox, choose_sandbox
from harness.reports.files import write_report
from harness.reports.log import logging_to
from harness.reports.progress import Progress, showing
from harness.reports.summary import RunSummary, summarise
from harness.research.baseline import establish_baseline
from harness.research.briefs import Briefs
from harness.research.evaluation import Evaluator
from harness.research.lanes import Lanes, as_stop
from harness.research.loop import Loop
from harness.research.roles import Roles
from harness.research.task import Task
from harness.research.toolchain import Toolchain, find_toolchain
from harness.research.turns import Schedule
from harness.routing.connect import connect
from harness.routing.table import RouteTable
from harness.spend.gate import Gate
from harness.spend.money import dollars

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Plan:
    task: Task
    roles: Roles
    table: RouteTable
    book: Book
    budget: int
    schedule: Schedule
    sandboxed: bool


@dataclass(frozen=True)
class Outcome:
    summary: RunSummary
    stop: HarnessError | None
    """None if the run completed."""


async def run_research(plan: Plan, ledger_folder: Path) -> Outcome:
    toolchain = find_toolchain(plan.task, ledger_folder)
    sandbox = await choose_sandbox(toolchain.readable) if plan.sandboxed else NO_SANDBOX
    task, rehearsal = str(plan.task.folder), plan.book == "rehearsal"
    with Ledger(ledger_folder) as ledger, ledger.new_run(f"{plan.book}:{task}") as run_id:
        database, folder = ledger.database, ledger.run_folder(run_id)
        _keep_copies(plan, folder)
        settings = {
            **asdict(plan.schedule),
            "direction": plan.task.settings.direction,
            "sandbox": sandbox.name,
        }
        await database.transact(runs.start, run_id, plan.book, task, plan.budget, settings)
        gate, progress, reason = Gate(database, run_id), Progress(run_id, rehearsal), ""
        with logging_to(folder / "log.jsonl", run_id, rehearsal):
            log = structlog.get_logger()
            log.info("started", id=run_id, task=task, cap=dollars(plan.budget), sandbox=sandbox.name)
            search = asyncio.create_task(_search(plan, toolchain, sandbox, ledger, gate, progress))
            with _stopping_on_signals(gate, search):
                async with showing(progress, gate):
                    await asyncio.wait([search])
            if not search.cancelled():
                reason = search.result()
            stop = min(gate.stops, key=_gravity, default=None)
            status, reason = _status(stop), str(stop or reason)
            await database.transact(runs.finish, run_id, status, reason)
            log.debug("ended", status=status, detail=reason)
            summary = await database.transact(summarise, run_id, folder)
            try:
                write_report(summary)
            except OSError as error:
                log.warning("the report's files were not written; harness report shows it", detail=str(error))
        return Outcome(summary, stop)


async def _search(
    plan: Plan, toolchain: Toolchain, sandbox: Sandbox, ledger: Ledger, gate: Gate, progress: Progress
) -> str:
    task, journal = plan.task, Journal(ledger.database, gate.run_id)
    evaluator = Evaluator(task, toolchain, sandbox, journal)
    try:
        async with connect(plan.table, plan.roles.in_order, gate) as dispatcher:
            standings = await establish_baseline(task, plan.book, gate.run_id, evaluator, ledger)
            progress.baseline = progress.best = standings.baseline.score
            loop = Loop(task, plan.roles, Briefs(task), dispatcher, evaluator, standings, journal, ledger)
            return await Lanes(loop, gate, plan.schedule, progress).run()
    except Exception as error:
        return str(gate.close(as_stop(error)))


def _keep_copies(plan: Plan, folder: Path) -> None:
    contracts = {f"{contract.role}.md": File(contract.text.encode()) for contract in plan.roles.in_order}
    try:
        write_files(folder / "task", {**plan.task.public, **plan.task.hidden})
        write_files(folder / "agents", contracts)
        write_files(folder, {"routes.toml": File(plan.table.text.encode())})
    except OSError as error:
        raise LedgerError(f"the ledger cannot be written: {error}") from error


@contextmanager
def _stopping_on_signals(gate: Gate, search: asyncio.Task[str]) -> Iterator[None]:
    def stop() -> None:
        if any(isinstance(cause, InterruptError) for cause in gate.stops):
            search.cancel()
        else:
            gate.close(InterruptError("interrupted"))
            structlog.get_logger().warning("finishing the calls in flight; interrupt again to stop at once")

    loop = asyncio.get_running_loop()
    heeded = [n for n in _SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]  # nohup
    for number in heeded:
        loop.add_signal_handler(number, stop)
    try:
        yield
    finally:
        for number in heeded:
            loop.remove_signal_handler(number)


def _gravity(stop: HarnessError) -> int:
    """A fault found while draining matters more than the ordinary stop that began the drain."""
    return isinstance(stop, BudgetExhaustedError | InterruptError)


def _status(stop: HarnessError | None) -> runs.Status:
    if isinstance(stop, BudgetExhaustedError):
        return "budget_exhausted"
    if isinstance(stop, InterruptError):
        return "interrupted"
    return "failed_closed" if stop else "completed"
