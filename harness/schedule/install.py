"""Saving, finding and removing a schedule, and keeping its system timer in step with the ledger."""

from contextlib import suppress
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger import runs, schedules
from harness.ledger.schedules import Schedule
from harness.ledger.store import Ledger
from harness.schedule.settings import ScheduleSettings
from harness.schedule.timers import TIMERS
from harness.schedule.timers.base import TimerJob


def save_schedule(ledger: Ledger, task: Path, settings: ScheduleSettings, *, timer: str | None) -> Schedule:
    """Create the task's schedule or change it, and install `timer` if one is named.

    Saving ends a halt. But with no timer the same settings leave a halt in place, so that restarting
    `harness schedule run` does not end it.
    """
    settings_json = settings.model_dump_json()
    existing = schedule_of(ledger, task)
    if existing and not timer:
        if existing.timer:
            raise ConfigError(
                f"{existing.timer} fires this task's ticks already: harness schedule remove first"
            )
        if settings.is_same_schedule_as(ScheduleSettings.of(existing)):
            ledger.database.call(schedules.change_settings, existing.id, settings_json)
            return existing
    _require_no_conflict(ledger, task, settings, existing)

    # Installing replaces a timer in place only if it is of the same kind, and names the same path.
    if existing and existing.timer and (existing.timer != timer or existing.timer_task):
        TIMERS[existing.timer].remove(timer_job(ledger, existing))
    schedule = ledger.database.call(schedules.put, str(task), settings_json, settings.total, timer)
    if timer:
        try:
            TIMERS[timer].install(timer_job(ledger, schedule))
        except ConfigError:
            if not existing:
                with suppress(ConfigError):
                    remove_schedule(ledger, schedule)
            raise
    return schedule


def remove_schedule(ledger: Ledger, schedule: Schedule) -> None:
    """End a schedule, ask its running tick to stop, and remove its timer.

    The ledger is changed first, so that a timer that could not be removed spends nothing.
    """
    ledger.database.call(schedules.remove, schedule.id)
    last_run = ledger.database.call(runs.latest_of_schedule, schedule.id)
    if last_run and last_run.status == "running":
        ledger.status_files(last_run.id).ask_to_stop()
    if schedule.timer:
        TIMERS[schedule.timer].remove(timer_job(ledger, schedule))


def schedule_of(ledger: Ledger, task: Path) -> Schedule | None:
    """The task's schedule, or None if it has none."""
    current = ledger.database.call(schedules.current, str(task))
    return current[0] if current else None


def choose_schedule(ledger: Ledger, task: Path | None) -> Schedule:
    """The schedule that a command means: that of `task`, or with no task the only one."""
    matches = ledger.database.call(schedules.current, str(task) if task else None)
    if not matches:
        matches = _schedules_moved_from(ledger, task)
    if len(matches) > 1:
        raise ConfigError(f"name a task: {', '.join(schedule.task for schedule in matches)}")
    if not matches:
        for_task = f" for {task}" if task else ""
        raise ConfigError(f"no schedule{for_task} in {ledger.folder}")
    return matches[0]


def timer_job(ledger: Ledger, schedule: Schedule) -> TimerJob:
    """What the schedule's timer runs. If the task has moved, the timer still names its old path."""
    return TimerJob(
        task=Path(schedule.timer_task or schedule.task),
        ledger_folder=ledger.folder,
        every_seconds=ScheduleSettings.of(schedule).every_seconds,
    )


def _require_no_conflict(
    ledger: Ledger, task: Path, settings: ScheduleSettings, existing: Schedule | None
) -> None:
    if existing and ScheduleSettings.of(existing).rehearse != settings.rehearse:
        raise ConfigError(
            "a rehearsal and a real schedule cannot share a total: harness schedule remove first"
        )
    if moved := _schedules_moved_from(ledger, task):
        raise ConfigError(
            f"the timer of {moved[0].task} still names {task}: install that schedule again first"
        )


def _schedules_moved_from(ledger: Ledger, task: Path | None) -> list[Schedule]:
    """The schedules whose task has moved away from this path, and whose timer still names it."""
    return [
        schedule
        for schedule in ledger.database.call(schedules.current)
        if schedule.timer_task == str(task) and schedule.task != str(task)
    ]
