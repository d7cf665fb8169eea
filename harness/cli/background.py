"""The --background flag: start this command again as a job, and print its id."""

import json
import sys
from pathlib import Path
from typing import NoReturn

import typer

from harness.text import say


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
        _repeat(job)
    print(json.dumps({"job_id": job.id}) if as_json else job.id)
    say(f"see harness jobs status {job.id} [--wait], result or cancel")
    raise typer.Exit
