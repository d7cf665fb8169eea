"""Firing ticks: one for a timer, or one after another in the foreground."""

import signal
import sys
import time
from itertools import count
from pathlib import Path

from harness.errors import ConfigError, InterruptError, TaskBusyError
from harness.ledger import schedules
from harness.ledger.store import Ledger
from harness.schedule import setup
from harness.schedule.settings import ScheduleSettings
from harness.schedule.tick import EXIT_CODES, run_tick
from harness.text import one_line

_POLL_SECONDS = 1


def tick_once(ledger: Ledger, task: Path | None) -> int:
    task = Path(setup.choose(ledger, task).task)
    with ledger.holding(schedules.lock_name(task)):
        return run_tick(ledger, setup.choose(ledger, task))


def tick_for_ever(ledger: Ledger, task: Path, settings: ScheduleSettings, most: int | None) -> int:
    """Until it halts, is removed or interrupted, or has made `most` ticks. Gives the last exit code."""
    with ledger.holding(schedules.lock_name(task)):
        setup.put(ledger, task, settings, None)
        code = 0
        for number in count(1):
            if not (found := _when_due(ledger, task, at_once=number == 1)):
                break
            if found.halted:
                if number == 1:
                    print(
                        one_line(f"the schedule has stopped spending: {found.halt_reason}", 2000),
                        file=sys.stderr,
                    )
                return EXIT_CODES[found.halted]
            code = run_tick(ledger, found)
            cannot_start = number == 1 and code in (ConfigError.exit_code, TaskBusyError.exit_code)
            if cannot_start or code == InterruptError.exit_code or number == most:
                break
        return code


def _when_due(ledger: Ledger, task: Path, at_once: bool) -> schedules.Schedule | None:
    """None once it has been removed."""
    # As a container's first process, we would otherwise never hear SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    while found := next(iter(ledger.database.call(schedules.current, str(task))), None):
        last = ledger.database.call(schedules.last_tick, found.id)
        every = ScheduleSettings.of(found).every_seconds
        if at_once or found.halted or not last or (wait := last.started_at + every - time.time()) <= 0:
            return found
        time.sleep(min(wait, _POLL_SECONDS))
    return None
