"""The --background flag: start this command again as a job, and print its id."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from harness.errors import ConfigError, InterruptError, TaskBusyError
from harness.text import say

if TYPE_CHECKING:
    from harness.schedule.background import Job


def to_background(ledger: Path | None, as_json: bool, run_id: str | None = None) -> NoReturn:
    """Runs this same command line as a job. One that cannot start fails here, as it would have."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.schedule.background import start_job

    arguments = sys.argv[1:]
    arguments.remove("--background")
    with Ledger(ledger_folder(ledger)) as store:
        job = start_job(store, arguments, "resume" if run_id else arguments[0], run_id)
    if not job.alive and job.exit_code in (ConfigError.exit_code, TaskBusyError.exit_code):
        repeat_output(job)
    print(json.dumps({"job_id": job.id}) if as_json else job.id)
    say(f"see harness jobs status {job.id} [--wait], result or cancel")
    raise typer.Exit


def repeat_output(job: "Job") -> NoReturn:
    print(job.printed("err"), end="", file=sys.stderr, flush=True)
    print(job.printed("out"), end="")
    raise typer.Exit(exit_code_of(job))


def exit_code_of(job: "Job") -> int:
    killed = job.exit_code is None or job.exit_code > InterruptError.exit_code
    return InterruptError.exit_code if killed else job.exit_code or 0
