"""Resuming a research run by hand, whether a user, a schedule or a background job began it."""

import os
from dataclasses import replace
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger import runs, schedules
from harness.ledger.runs import RunRow
from harness.ledger.schedules import Schedule
from harness.ledger.store import Ledger
from harness.reports.summary import summarise
from harness.research.config import configure_resume
from harness.research.run import RunConfig
from harness.routing.table import RouteTable
from harness.runtime.workflow import Outcome
from harness.schedule.background import Job
from harness.schedule.settings import ScheduleSettings
from harness.text import say
from harness.workspace.env_file import read_environment


def find_research_run(ledger: Ledger, run_id: str | None) -> RunRow:
    """Return the run with this id. With no id, return the latest that can be resumed, or else the latest."""
    if not run_id:
        resumable = ledger.database.call(runs.latest_research, resumable=True)
        latest = resumable or ledger.database.call(runs.latest_research)
        if latest is None:
            raise ConfigError(
                f"there is no research run to resume in {ledger.folder}; harness run starts one"
            )
        return latest
    run = ledger.database.call(runs.find, run_id)
    if run is None:
        raise ConfigError(
            f"no such research run in {ledger.folder}: {run_id!r}. Give no id for the latest that stopped "
            "early, or name another ledger with --ledger"
        )
    if run.kind == "pair":
        raise ConfigError(f"{run.id} is a pair run: use harness jobs resume {run.id}")
    if run.kind != "research":
        raise ConfigError(f"run {run.id} is a {run.kind} run, and resume is for research: repeat its command")
    return run


def outcome_if_completed(ledger: Ledger, run: RunRow) -> Outcome[str] | None:
    """The outcome of a run that has nothing left to do. None for any other."""
    if run.status != "completed":
        return None
    say(f"run {run.id} has completed; harness run goes on from its best")
    return Outcome(summary=ledger.database.call(summarise, run.id), stop=None, result=None)


def schedule_variables(ledger: Ledger, run: RunRow) -> dict[str, str]:
    """The keys and settings of a run's schedule, less those that this process has itself."""
    schedule = _schedule_of(ledger, run)
    variables = ScheduleSettings.of(schedule).variables() if schedule else ()
    return {name: value for name, value in variables if name not in os.environ}


def configure_resume_by_hand(
    ledger: Ledger,
    run: RunRow,
    *,
    budget: int | None,
    routes: RouteTable | str | None,
    cluster: str | None,
    wait_minutes: float | None,
) -> RunConfig:
    """Load a stopped run. Each setting replaces the run's own, unless it is None."""
    environment = read_environment(Path(run.task), os.environ | schedule_variables(ledger, run))
    config = configure_resume(run, ledger, budget, routes, cluster, environment)
    if wait_minutes is not None:
        config = replace(config, wait_minutes=wait_minutes)
    if budget is not None and not _schedule_of(ledger, run):
        config = replace(config, schedule_id=None)  # a new budget frees it from a schedule that was removed
    Job(ledger.run_folder(run.id)).forget_if_ended()
    return config


def _schedule_of(ledger: Ledger, run: RunRow) -> Schedule | None:
    current = ledger.database.call(schedules.current, run.task)
    return next((schedule for schedule in current if schedule.id == run.schedule_id), None)
