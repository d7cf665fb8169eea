"""The `harness schedule` commands."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from harness.cli import options
from harness.cli.option_groups import option_group
from harness.cli.research_options import SearchFlags, TaskFlags
from harness.cli.schedule_options import ScheduleFlags
from harness.errors import ConfigError
from harness.text import printable, say

if TYPE_CHECKING:
    from harness.schedule.settings import ScheduleSettings

app = typer.Typer(help="Run a task again and again, under one total.")

_TaskArgument = Annotated[Path | None, Argument(help="Needed if there are several schedules.")]


@app.command()
@option_group("flags")
@option_group("search")
@option_group("task_flags")
def install(
    *,
    flags: ScheduleFlags,
    timer: Annotated[
        Literal["systemd", "launchd", "cron"] | None, Option(help="Default: what is here.")
    ] = None,
    only_print: Annotated[
        bool, Option("--print", help="Show the timer's text, for you to put in place.")
    ] = False,
    search: SearchFlags,
    task_flags: TaskFlags,
    no_sandbox: options.NoSandboxOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Have the system's timer fire the ticks. Installing again changes the settings, and refills nothing."""
    from harness.ledger.store import Ledger
    from harness.runtime.moved_tasks import follow_move
    from harness.schedule.install import save_schedule, schedule_of
    from harness.schedule.status import read_status
    from harness.schedule.timers import TIMERS
    from harness.schedule.timers.base import TimerJob

    settings = flags.to_settings(search, task_flags, sandboxed=not no_sandbox)
    task, folder = _check_before_saving(flags.task, settings, ledger, by_timer=True)
    timer_name = timer or _default_timer(only_print=only_print)
    job = TimerJob(task=task, ledger_folder=folder, every_seconds=settings.every_seconds)
    config_files = TIMERS[timer_name].config_files(job)  # refuses a job that this timer cannot run
    with Ledger(folder) as store:
        follow_move(store, task)
        if not only_print:
            schedule = save_schedule(store, task, settings, timer=timer_name)
            print(read_status(store, schedule).as_text())
            print(f"\n{TIMERS[timer_name].advice}")
            return
        existing = schedule_of(store, task)
        if existing and existing.timer:
            say("the installed schedule is unchanged")
        else:
            save_schedule(store, task, settings, timer=None)
            say("settings kept; nothing fires until you put this in place")
    _print_config_files(config_files)


@app.command()
@option_group("flags")
@option_group("search")
@option_group("task_flags")
def run(
    *,
    flags: ScheduleFlags,
    ticks: Annotated[int | None, Option(min=1, metavar="N", help="Exit after N ticks.")] = None,
    search: SearchFlags,
    task_flags: TaskFlags,
    no_sandbox: options.NoSandboxOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Fire the ticks in the foreground. Starting it again refills nothing."""
    from harness.ledger.store import Ledger
    from harness.runtime.moved_tasks import follow_move
    from harness.schedule.foreground import run_in_foreground

    settings = flags.to_settings(search, task_flags, sandboxed=not no_sandbox)
    task, folder = _check_before_saving(flags.task, settings, ledger, by_timer=False)
    with Ledger(folder) as store:
        follow_move(store, task)
        raise typer.Exit(run_in_foreground(store, task, settings, max_ticks=ticks))


@app.command()
def tick(task: _TaskArgument = None, ledger: options.LedgerOption = None) -> None:
    """Fire one tick now. This is what a timer runs."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import follow_move
    from harness.schedule.tick import lock_and_run_tick

    with Ledger.existing(ledger_folder(ledger, task)) as store:
        task_folder = follow_move(store, task) if task else None
        raise typer.Exit(lock_and_run_tick(store, task_folder))


@app.command()
def status(
    task: _TaskArgument = None,
    as_json: options.JsonOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Show the last and next tick, and the money left."""
    from harness.ledger import schedules
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import follow_move
    from harness.schedule.status import read_status

    with Ledger(ledger_folder(ledger, task)) as store:
        task_folder = str(follow_move(store, task)) if task else None
        current = store.database.call(schedules.current, task_folder)
        statuses = [read_status(store, schedule) for schedule in current]
    if as_json:
        print(json.dumps({"schedules": [each.as_json() for each in statuses]}))
    elif statuses:
        print("\n\n".join(each.as_text() for each in statuses))
    else:
        print(printable(f"No schedule in {store.folder}"))


@app.command()
def remove(task: _TaskArgument = None, ledger: options.LedgerOption = None) -> None:
    """End a schedule, and stop a tick that is running. Its results stay in the ledger."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import follow_move
    from harness.schedule.install import choose_schedule, remove_schedule

    with Ledger.existing(ledger_folder(ledger, task)) as store:
        task_folder = follow_move(store, task) if task else None
        schedule = choose_schedule(store, task_folder)
        remove_schedule(store, schedule)
    print(printable(f"Removed the schedule of {schedule.task}"))


def _check_before_saving(
    task: Path, settings: "ScheduleSettings", ledger: Path | None, *, by_timer: bool
) -> tuple[Path, Path]:
    """Check that a tick could run, and return the task's folder and the ledger's."""
    from harness.research.task.loading import folder_to_load
    from harness.runtime.ledger_choice import ledger_to_spend_from
    from harness.schedule.preflight import check_schedule

    task = folder_to_load(task, settings.options)
    folder = ledger_to_spend_from(ledger, task, rehearse=settings.rehearse)
    for warning in check_schedule(task, settings, folder, by_timer=by_timer):
        say(f"warning: {warning}")
    return task, folder


def _default_timer(*, only_print: bool) -> str:
    from harness.schedule.timers import find_timer

    if name := find_timer():
        return name
    if only_print:
        return "cron"
    raise ConfigError("there is no systemd, launchd or cron here; harness schedule run needs none")


def _print_config_files(config_files: Mapping[str, str]) -> None:
    """Print a timer's text. Where there are several files, each comes under its path."""
    for path, text in config_files.items():
        if len(config_files) > 1:
            print(printable(f"# {path}"))
        print(text, end="")
