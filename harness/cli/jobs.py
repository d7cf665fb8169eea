"""The `harness jobs` commands, which follow and control what was started with `--background`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harness.cli.background import exit_code_of, replay_job
from harness.cli.options import BackgroundOption, JsonOption, LedgerOption, ResumedWaitOption
from harness.cli.pair_options import MAX_ROUNDS
from harness.errors import TaskBusyError
from harness.text import as_words, one_line, printable

if TYPE_CHECKING:
    from harness.schedule.background import JobStatus

app = typer.Typer(help="Commands that were started with --background. harness jobs status lists them.")

_JobIdArgument = Annotated[str | None, Argument(metavar="[ID]", help="Default: the latest job.")]
_MAX_JOBS_SHOWN = 20


@app.command()
def status(
    job_id: Annotated[str | None, Argument(metavar="[ID]", help="Default: the latest jobs.")] = None,
    wait: Annotated[bool, Option("--wait", help="Until it ends, and then exit as it did.")] = False,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Show each job's phase, elapsed time and last progress."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.schedule.background import all_jobs, find_job

    with Ledger.existing(ledger_folder(ledger)) as store:
        jobs = [find_job(store, job_id)] if job_id or wait else all_jobs(store)[:_MAX_JOBS_SHOWN]
        if wait:
            jobs[0].wait()
            store.close_dead_runs()
        statuses = [job.status(store) for job in jobs]
    if as_json:
        print(json.dumps({"jobs": [asdict(job_status) for job_status in statuses]}))
    else:
        print("\n".join(map(_describe, statuses)) or printable(f"No jobs in {store.folder}."))
    raise typer.Exit(exit_code_of(jobs[0]) if wait else 0)


def _describe(job: "JobStatus") -> str:
    from harness.reports.phrases import describe_duration

    phase = "" if job.state == "completed" else f", at {job.phase}"
    if job.tool:
        phase += f" ({job.tool})"
    return one_line(
        f"{job.id}  {job.command}: {as_words(job.state)}{phase}; "
        f"{describe_duration(job.elapsed_seconds)} elapsed; "
        f"last progress {describe_duration(job.seconds_since_progress)} ago"
    )


@app.command()
def result(job_id: _JobIdArgument = None, ledger: LedgerOption = None) -> None:
    """Print what a job printed, and exit as it did."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.schedule.background import find_job

    with Ledger.existing(ledger_folder(ledger)) as store:
        job = find_job(store, job_id)
    if job.alive:
        raise TaskBusyError(f"job {job.id} is still running; see harness jobs status {job.id} --wait")
    replay_job(job)


@app.command()
def cancel(job_id: _JobIdArgument = None, ledger: LedgerOption = None) -> None:
    """End a job at once. Calls in flight are charged as assumed."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.schedule.background import find_job

    with Ledger.existing(ledger_folder(ledger)) as store:
        job = find_job(store, job_id)
        was_alive = job.alive
        if was_alive:
            # A first request lets the calls in flight finish, and a second cancels them.
            job.status_files.ask_to_stop()
            job.status_files.ask_to_stop()
            job.wait()
    print(f"Job {job.id} {'is cancelled' if was_alive else 'had ended already'}.")


@app.command()
def resume(
    run_id: Annotated[
        str | None, Argument(metavar="[ID]", help="Default: this repository's latest that stopped.")
    ] = None,
    budget: Annotated[str | None, Option(metavar="USD", help="A new cap for the whole run.")] = None,
    rounds: Annotated[int | None, Option(min=1, max=MAX_ROUNDS, metavar="N", help="A new limit.")] = None,
    wait: ResumedWaitOption = None,
    background: BackgroundOption = False,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Carry on a plan, implement, quick, review or tournament, paying for nothing twice."""
    from harness.cli.pair_run import resume_pair_run

    resume_pair_run(
        run_id, budget=budget, rounds=rounds, wait=wait, background=background, as_json=as_json, ledger=ledger
    )
