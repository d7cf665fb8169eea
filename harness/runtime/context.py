"""`RunContext`, which holds all that a workflow needs of its run, and `open_run`, which makes one."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.errors import LedgerError
from harness.events.log import open_log
from harness.events.stream import EventStream
from harness.files import File, write_files
from harness.ledger import runs
from harness.ledger.database import Database
from harness.ledger.journal import Journal
from harness.ledger.runs import NewRun
from harness.ledger.store import Ledger
from harness.reports.formats import leave_missing_files
from harness.runtime.moved_tasks import follow_move
from harness.runtime.progress_file import ProgressFile
from harness.sandbox.scratch import remove_abandoned
from harness.spend.gate import Gate
from harness.stop import StopSignal

JOB_VARIABLE = "HARNESS_JOB"
"""The environment variable that gives a background job the id for its run."""


@dataclass(frozen=True, kw_only=True)
class RunContext:
    """One open run. Research, pair work, delegation, `harness meter` and the Python API all use it."""

    id: str
    ledger: Ledger
    journal: Journal
    """Stores each finished step, so that a resume repeats none."""
    gate: Gate
    """Holds every request under the caps."""
    stop: StopSignal
    events: EventStream

    @property
    def database(self) -> Database:
        return self.ledger.database

    @property
    def folder(self) -> Path:
        """The run's own folder in the ledger."""
        return self.ledger.run_folder(self.id)


@asynccontextmanager
async def open_run(
    ledger_folder: Path, new_run: NewRun, copies: Mapping[str, File] | None = None
) -> AsyncIterator[RunContext]:
    """Start or resume a run in the ledger, take its locks and open its log.

    `copies` are written to the run's folder before the run is recorded, so that any recorded run can be
    resumed. Workflows call `run_workflow`, which also handles signals and closes the books.
    """
    task_lock = f"{new_run.book}:{new_run.task}" if new_run.kind == "research" else None
    chosen_id = new_run.resumes or os.environ.pop(JOB_VARIABLE, None)
    with Ledger(ledger_folder) as ledger, ExitStack() as stack:
        if task_lock:
            follow_move(ledger, Path(new_run.task))
        run_id = stack.enter_context(ledger.live_run(task_lock, chosen_id))
        leave_missing_files(ledger.folder)
        remove_abandoned()
        _write_copies(ledger, run_id, copies or {})
        await ledger.database.transact(runs.start, run_id, new_run)

        stop = StopSignal()
        run = RunContext(
            id=run_id,
            ledger=ledger,
            journal=Journal(ledger.database, run_id),
            gate=Gate(ledger, run_id, stop),
            stop=stop,
            events=EventStream(),
        )
        write_to_log = stack.enter_context(open_log(run.folder, run_id, new_run.book == "rehearsal"))
        stack.enter_context(run.events.subscribe(write_to_log))
        stack.enter_context(run.events.subscribe(ProgressFile(ledger.status_files(run_id)).update))
        stack.enter_context(run.events.as_current())
        yield run


def _write_copies(ledger: Ledger, run_id: str, copies: Mapping[str, File]) -> None:
    ledger.check_room()
    try:
        write_files(ledger.run_folder(run_id), copies, durably=True)
    except OSError as error:
        raise LedgerError(f"the ledger cannot be written: {error}") from error
