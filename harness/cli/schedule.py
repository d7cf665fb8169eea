"""harness schedule"""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from harness.cli import options
from harness.errors import ConfigError
from harness.research.limits import PATIENCE, WIDTH, SearchLimits
from harness.text import printable, say

if TYPE_CHECKING:
    from harness.schedule.settings import ScheduleSettings

app = typer.Typer(help="Run a task again and again, under one total.")

_Task = Annotated[Path, Argument(help="A folder with a task.toml.")]
_Which = Annotated[Path | None, Argument(help="Needed if there are several schedules.")]
_Every = Annotated[str, Option(metavar="TIME", help="From one tick's start to the next: 30m, 2h, 1d.")]
_Total = Annotated[
    str, Option(metavar="USD", help="The most that all its ticks may spend together. Required.")
]
_TickBudget = Annotated[str | None, Option(metavar="USD", help="The most that one tick may spend.")]
_GiveUp = Annotated[int, Option(min=1, metavar="N", help="Stop spending after N ticks with no gain.")]
_EnvFile = Annotated[
    Path | None, Option(metavar="FILE", help="Keys, as NAME=value. Default: ./.env, if there.")
]
_GIVE_UP_AFTER = 6


@app.command()
def install(
    context: typer.Context,
    task: _Task,
    every: _Every,
    budget: _Total = "",
    tick_budget: _TickBudget = None,
    give_up_after: _GiveUp = _GIVE_UP_AFTER,
    env_file: _EnvFile = None,
    timer: Annotated[
        Literal["systemd", "launchd", "cron"] | None, Option(help="Default: what is here.")
    ] = None,
    only_print: Annotated[
        bool, Option("--print", help="Show the timer's text, for you to put in place.")
    ] = False,
    routes: options.RoutesOption = None,
    generations: options.GenerationsOption = None,
    width: options.WidthOption = WIDTH,
    patience: options.PatienceOption = PATIENCE,
    minutes: options.MinutesOption = None,
    rehearse: options.RehearseOption = False,
    cluster: options.ClusterOption = None,
    read: options.ReadOption = None,
    include: options.IncludeOption = None,
    no_sandbox: options.NoSandboxOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Have the system's timer fire the ticks. Installing again changes the settings, and refills nothing."""
    from harness.ledger import schedules
    from harness.ledger.store import Ledger
    from harness.runtime.moved_tasks import follow_move
    from harness.schedule import setup
    from harness.schedule.status import status_of
    from harness.schedule.timers import TIMERS, Timing, find_timer

    task, folder, settings = _checked(context.params, by_timer=True)
    if not (name := timer or find_timer() or ("cron" if only_print else None)):
        raise ConfigError("there is no systemd, launchd or cron here; harness schedule run needs none")
    texts = TIMERS[name].texts(Timing(task, folder, settings.every_seconds))
    with Ledger(folder) as store:
        follow_move(store, task)
        if not only_print:
            print(status_of(store, setup.put(store, task, settings, name)).as_text())
            print(f"\n{TIMERS[name].advice}")
            return
        if any(schedule.timer for schedule in store.database.call(schedules.current, str(task))):
            say("the installed schedule is unchanged")
        else:
            setup.put(store, task, settings, None)
            say("settings kept; nothing fires until you put this in place")
    for place, text in texts.items():
        print(printable(f"# {place}\n") * (len(texts) > 1) + text, end="")


@app.command()
def run(
    context: typer.Context,
    task: _Task,
    every: _Every,
    budget: _Total = "",
    tick_budget: _TickBudget = None,
    give_up_after: _GiveUp = _GIVE_UP_AFTER,
    env_file: _EnvFile = None,
    ticks: Annotated[int | None, Option(min=1, metavar="N", help="Exit after N ticks.")] = None,
    routes: options.RoutesOption = None,
    generations: options.GenerationsOption = None,
    width: options.WidthOption = WIDTH,
    patience: options.PatienceOption = PATIENCE,
    minutes: options.MinutesOption = None,
    rehearse: options.RehearseOption = False,
    cluster: options.ClusterOption = None,
    read: options.ReadOption = None,
    include: options.IncludeOption = None,
    no_sandbox: options.NoSandboxOption = False,
    ledger: options.LedgerOption = None,
) -> None:
    """Fire the ticks in the foreground. Starting it again refills nothing."""
    from harness.ledger.store import Ledger
    from harness.runtime.moved_tasks import follow_move
    from harness.schedule.driving import tick_for_ever

    task, folder, settings = _checked(context.params, by_timer=False)
    with Ledger(folder) as store:
        follow_move(store, task)
        raise typer.Exit(tick_for_ever(store, task, settings, ticks))


@app.command()
def tick(task: _Which = None, ledger: options.LedgerOption = None) -> None:
    """Fire one tick now. This is what a timer runs."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import follow_move
    from harness.schedule.driving import tick_once

    with Ledger.existing(ledger_folder(ledger, task)) as store:
        raise typer.Exit(tick_once(store, task and follow_move(store, task)))


@app.command()
def status(
    task: _Which = None, as_json: options.JsonOption = False, ledger: options.LedgerOption = None
) -> None:
    """Show the last and next tick, and the money left."""
    from harness.ledger import schedules
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import follow_move
    from harness.schedule.status import status_of

    with Ledger(ledger_folder(ledger, task)) as store:
        folder = str(follow_move(store, task)) if task else None
        found = [status_of(store, schedule) for schedule in store.database.call(schedules.current, folder)]
    if as_json:
        print(json.dumps({"schedules": [each.as_json() for each in found]}))
    else:
        print("\n\n".join(each.as_text() for each in found) or printable(f"No schedule in {store.folder}"))


@app.command()
def remove(task: _Which = None, ledger: options.LedgerOption = None) -> None:
    """End a schedule, and stop a tick that is running. Its results stay in the ledger."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import follow_move
    from harness.schedule import setup

    with Ledger.existing(ledger_folder(ledger, task)) as store:
        setup.remove(store, schedule := setup.choose(store, task and follow_move(store, task)))
    print(printable(f"Removed the schedule of {schedule.task}"))


def _checked(typed: dict[str, Any], by_timer: bool) -> tuple[Path, Path, "ScheduleSettings"]:
    """The task, the ledger and the settings, from the options that install and run share."""
    from harness.paths import existing_task, find_routes, ledger_folder
    from harness.research.task.file import task_options
    from harness.schedule import setup
    from harness.schedule.settings import ScheduleSettings, parse_interval
    from harness.spend.money import parse_budget

    env_file = typed["env_file"] or (".env" if os.path.isfile(".env") else None)
    settings = ScheduleSettings(
        every_seconds=parse_interval(typed["every"]),
        total=parse_budget(typed["budget"]),
        tick_budget=None if typed["tick_budget"] is None else parse_budget(typed["tick_budget"]),
        give_up_after=typed["give_up_after"],
        routes=str(find_routes(typed["routes"], Path(typed["task"]))),
        bounds=SearchLimits(typed["width"], typed["patience"], typed["generations"], typed["minutes"]),
        rehearse=typed["rehearse"],
        sandboxed=not typed["no_sandbox"],
        cluster=typed["cluster"],
        options=task_options(typed["read"], typed["include"]),
        env_file=Path(os.path.abspath(os.path.expanduser(env_file))) if env_file else None,
        folder=Path.cwd(),
        search_path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())),
    )
    task = existing_task(Path(typed["task"]))
    ledger = ledger_folder(typed["ledger"], task)
    for warning in setup.check(task, settings, ledger, by_timer):
        say(f"warning: {warning}")
    return task, ledger, settings
