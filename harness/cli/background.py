"""The `--background` flag, which starts the same command again as a job and prints the job's id."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from harness.errors import ConfigError, InterruptError, TaskBusyError
from harness.text import say

if TYPE_CHECKING:
    from harness.schedule.background import Job

_CANNOT_START_EXIT_CODES = (ConfigError.exit_code, TaskBusyError.exit_code)


def to_background(ledger: Path | None, as_json: bool, run_id: str | None = None) -> NoReturn:
    """Start this same command line as a job, and exit. `run_id` is given for a resume.

    A job that cannot start fails here, just as it would have in the foreground.
    """
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder, ledger_option
    from harness.schedule.background import start_job

    arguments = _arguments_of_job()
    with Ledger(ledger_folder(ledger)) as store:
        job = start_job(store, arguments, name="resume" if run_id else arguments[0], run_id=run_id)
    if not job.alive and job.exit_code in _CANNOT_START_EXIT_CODES:
        replay_job(job)
    print(json.dumps({"job_id": job.id}) if as_json else job.id)
    say(f"see harness jobs status {job.id}{ledger_option(store.folder)} [--wait], result or cancel")
    raise typer.Exit


def research_to_background(ledger: Path, as_json: bool, run_id: str | None = None) -> NoReturn:
    """Start `run` or `resume` as a job, and exit once its search has begun. `run_id` is given for a resume.

    Until then its log is shown here. If it ends sooner, this exits as it would have in the foreground.
    """
    from harness.ledger.store import Ledger
    from harness.paths import ledger_option
    from harness.runtime.progress_file import SEARCHING
    from harness.schedule.background import start_job

    arguments = _arguments_of_job()
    with Ledger(ledger) as store:
        job = start_job(
            store,
            arguments,
            name=arguments[0],
            run_id=run_id,
            until_phase=SEARCHING,
            show_log=lambda text: print(text, end="", file=sys.stderr, flush=True),
        )
    if job.status_files.phase() != SEARCHING:
        print(job.read_stdout(), end="")
        raise typer.Exit(exit_code_of(job))
    print(json.dumps({"job_id": job.id, "run_id": job.id}) if as_json else job.id, flush=True)
    target = job.id + ledger_option(ledger)
    say(f"run {job.id} goes on in the background, and you may close this terminal")
    say(f"to follow it: harness report {target}, or tail -f {shlex.quote(str(job.stderr_file))}")
    say(f"to stop it: harness stop {target}")
    raise typer.Exit


def _arguments_of_job() -> list[str]:
    """This command line without `--background`, however often that was given. After `--` it is only text."""
    arguments = sys.argv[1:]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [word for word in arguments[:end] if word != "--background"] + arguments[end:]


def replay_job(job: "Job") -> NoReturn:
    """Print what a finished job printed, and exit as it did."""
    print(job.read_stderr(), end="", file=sys.stderr, flush=True)
    print(job.read_stdout(), end="")
    raise typer.Exit(exit_code_of(job))


def exit_code_of(job: "Job") -> int:
    """A finished job's exit code. One that a signal killed counts as interrupted."""
    exit_code = job.exit_code
    if exit_code is None or exit_code > InterruptError.exit_code:
        return InterruptError.exit_code
    return exit_code
