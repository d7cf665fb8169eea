"""`harness schedule run`: firing a schedule's ticks one after another, with no system timer."""

import signal
import time
from itertools import count
from pathlib import Path

from harness.errors import ConfigError, InterruptError, TaskBusyError
from harness.ledger import schedules
from harness.ledger.schedules import Schedule
from harness.ledger.store import Ledger
from harness.schedule.install import save_schedule, schedule_of
from harness.schedule.settings import ScheduleSettings
from harness.schedule.tick import HALT_EXIT_CODES, halt_message, log_line, run_tick

_POLL_SECONDS = 1
_CANNOT_START_EXIT_CODES = (ConfigError.exit_code, TaskBusyError.exit_code)


def run_in_foreground(ledger: Ledger, task: Path, settings: ScheduleSettings, max_ticks: int | None) -> int:
    """Fire ticks until the schedule halts, is removed or interrupted, or has made `max_ticks`.

    Returns the exit code of the halt, or else of the last tick.
    """
    with ledger.holding(schedules.lock_name(task)):
        save_schedule(ledger, task, settings, timer=None)
        exit_code = 0
        for number in count(1):
            is_first = number == 1
            schedule = _wait_until_due(ledger, task, at_once=is_first)
            if schedule is None:
                break
            if schedule.halted:
                if is_first:  # otherwise the tick that halted it has said so
                    log_line(halt_message(schedule.halt_reason))
                return HALT_EXIT_CODES[schedule.halted]
            exit_code = run_tick(ledger, schedule)
            cannot_start = is_first and exit_code in _CANNOT_START_EXIT_CODES
            if cannot_start or exit_code == InterruptError.exit_code or number == max_ticks:
                break
        return exit_code


def _wait_until_due(ledger: Ledger, task: Path, *, at_once: bool) -> Schedule | None:
    """Return the schedule when its next tick is due, or it has halted. None if it has been removed."""
    # As a container's first process, we would otherwise never receive SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    while schedule := schedule_of(ledger, task):
        last_tick = ledger.database.call(schedules.last_tick, schedule.id)
        if at_once or schedule.halted or not last_tick:
            return schedule
        seconds_left = last_tick.started_at + ScheduleSettings.of(schedule).every_seconds - time.time()
        if seconds_left <= 0:
            return schedule
        time.sleep(min(seconds_left, _POLL_SECONDS))
    return None
