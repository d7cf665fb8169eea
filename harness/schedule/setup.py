"""Setting a schedule and taking it away. What a tick would trip over is found now, while the user is here."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger import runs, schedules
from harness.ledger.schedules import Schedule
from harness.ledger.store import Ledger
from harness.research.config import configure_run, missing_keys
from harness.schedule.settings import ScheduleSettings
from harness.schedule.timers import TIMERS, Timing
from harness.spend.money import dollars, nanos

_READ_BY_A_TICK = re.compile(
    r"\w+_(API_KEY|BASE_URL)|DASK_\w+|HARNESS_(NOTIFY_\w+|SANDBOX|PYTHON)|(?i:https?_proxy)"
)


def check(task: Path, settings: ScheduleSettings, ledger: Path, by_timer: bool) -> list[str]:
    """Gives warnings. A timer's tick has only what the env file gives it."""
    variables = {**({} if by_timer else os.environ), **dict(settings.variables())}
    plan = configure_run(settings.wishes(task), ledger, variables)
    file = settings.env_file
    if not settings.rehearse and (missing := missing_keys(plan.table)):
        where = f"in {file}" if file else "in a file of NAME=value lines, and name that with --env-file"
        raise ConfigError(f"a tick would have no key: put {' and '.join(missing)} {where}")
    plan.notices.check()
    if file and any((task / name).resolve() == file.resolve() for name in plan.task.files):
        raise ConfigError(f"{file} is one of the task's files, which roles and candidates see: move it out")
    price = sum(nanos(step.price_usd) for step in plan.task.settings.costly.values())
    if not settings.rehearse and price > min(plan.budget, settings.total):
        raise ConfigError(f"the costly steps take {dollars(price)}, which is over --budget or --tick-budget")
    warnings = []
    if unseen := sorted(
        name for name in os.environ if _READ_BY_A_TICK.fullmatch(name) and name not in variables
    ):
        warnings.append(f"ticks will not have {', '.join(unseen)}, which only your shell sets")
    if file and file.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
        warnings.append(f"other users can read {file}: chmod 600 it")
    return warnings


def put(ledger: Ledger, task: Path, settings: ScheduleSettings, timer: str | None) -> Schedule:
    """With no `timer`, the same settings change nothing, so that a restart does not end a halt."""
    call = ledger.database.call
    text = settings.model_dump_json()
    before = next(iter(call(schedules.current, str(task))), None)
    if before and before.timer and not timer:
        raise ConfigError(f"{before.timer} fires this task's ticks already: harness schedule remove first")
    place = {"folder", "search_path"}
    if (
        before
        and not timer
        and ScheduleSettings.of(before).model_dump(exclude=place) == settings.model_dump(exclude=place)
    ):
        call(schedules.change_settings, before.id, text)
        return before
    if before and ScheduleSettings.of(before).rehearse != settings.rehearse:
        raise ConfigError(
            "a rehearsal and a real schedule cannot share a total: harness schedule remove first"
        )
    if moved := _moved_from(ledger, task):
        raise ConfigError(
            f"the timer of {moved[0].task} still names {task}: install that schedule again first"
        )
    if before and timer and before.timer and (before.timer != timer or before.timer_task):
        TIMERS[before.timer].remove(timing_of(before, ledger))
    schedule = call(schedules.put, str(task), text, settings.total, timer)
    try:
        if timer:
            TIMERS[timer].install(timing_of(schedule, ledger))
    except ConfigError:
        if not before:
            with suppress(ConfigError):
                remove(ledger, schedule)
        raise
    return schedule


def remove(ledger: Ledger, schedule: Schedule) -> None:
    """From the ledger first: a timer that stayed behind would then spend nothing."""
    ledger.database.call(schedules.remove, schedule.id)
    last = ledger.database.call(runs.latest_of_schedule, schedule.id)
    if last and last.status == "running":
        ledger.ask_to_stop(last.id)
    if schedule.timer:
        TIMERS[schedule.timer].remove(timing_of(schedule, ledger))


def timing_of(schedule: Schedule, ledger: Ledger) -> Timing:
    return Timing(
        Path(schedule.timer_task or schedule.task), ledger.folder, ScheduleSettings.of(schedule).every_seconds
    )


def choose(ledger: Ledger, task: Path | None) -> Schedule:
    found = ledger.database.call(schedules.current, str(task) if task else None) or _moved_from(ledger, task)
    if len(found) > 1:
        raise ConfigError(f"name a task: {', '.join(schedule.task for schedule in found)}")
    if not found:
        raise ConfigError(f"no schedule{f' for {task}' if task else ''} in {ledger.folder}")
    return found[0]


def _moved_from(ledger: Ledger, task: Path | None) -> list[Schedule]:
    """The schedules whose task has moved, and whose timer still has this path."""
    others = (found for found in ledger.database.call(schedules.current) if found.task != str(task))
    return [found for found in others if found.timer_task == str(task)]
